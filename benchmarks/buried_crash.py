"""Trains a bag-of-words classifier, and segfaults on an empty batch. The input of a benchmark."""

import collections
import logging
import random
from dataclasses import dataclass

import torch
from torch import nn
from torch.nn import functional

log = logging.getLogger("topics")
TOPICS = {
    "sea": "wave tide salt boat harbour gull",
    "farm": "barn plough wheat hen tractor fence",
    "town": "tram square market tower bridge lamp",
}


@dataclass
class Settings:
    width: int = 16
    sentences: int = 90
    batch: int = 30
    epochs: int = 3
    rate: float = 0.5
    shortest: int = 9


def make_corpus(settings):
    chance = random.Random(0)
    corpus = []
    for _ in range(settings.sentences):
        label = chance.randrange(len(TOPICS))
        words = list(TOPICS.values())[label].split()
        corpus.append((chance.choices(words, k=chance.randint(2, 6)), label))
    return corpus


class Vocabulary:
    def __init__(self, corpus):
        counts = collections.Counter(word for words, _ in corpus for word in words)
        self.ids = {word: index for index, (word, _) in enumerate(counts.most_common())}

    def __len__(self):
        return len(self.ids)

    def encode(self, words):
        return [self.ids[word] for word in words]


def collate(examples, vocabulary, shortest=0):
    ids, offsets, labels = [], [], []
    for words, label in examples:
        if len(words) >= shortest:
            offsets.append(len(ids))
            labels.append(label)
        ids += vocabulary.encode(words)
    return torch.tensor(ids), torch.tensor(offsets, dtype=torch.int64), torch.tensor(labels)


class Classifier(nn.Module):
    def __init__(self, words, width):
        super().__init__()
        self.bag = nn.EmbeddingBag(words, width, mode="sum", dtype=torch.float64)
        self.head = nn.Linear(width, len(TOPICS), dtype=torch.float64)

    def forward(self, ids, offsets):
        return self.head(torch.tanh(self.bag(ids, offsets)))


class Average:
    def __init__(self):
        self.total = 0.0
        self.count = 0

    def add(self, value):
        self.total += value
        self.count += 1

    @property
    def value(self):
        return self.total / max(self.count, 1)


def batches(corpus, size):
    for start in range(0, len(corpus), size):
        yield corpus[start : start + size]


def train(model, corpus, vocabulary, settings):
    for epoch in range(settings.epochs):
        average = Average()
        for examples in batches(corpus, settings.batch):
            ids, offsets, labels = collate(examples, vocabulary)
            loss = functional.cross_entropy(model(ids, offsets), labels)
            model.zero_grad()
            loss.backward()
            with torch.no_grad():
                for parameter in model.parameters():
                    parameter -= settings.rate * parameter.grad
            average.add(loss.item())
        log.info("epoch %d: loss %.3f", epoch, average.value)


def accuracy(model, corpus, vocabulary, shortest):
    ids, offsets, labels = collate(corpus, vocabulary, shortest)
    with torch.no_grad():
        guesses = model(ids, offsets).argmax(1)
    return (guesses == labels).double().mean().item()


def main():
    logging.basicConfig(level=logging.INFO)
    settings = Settings()
    torch.manual_seed(0)
    corpus = make_corpus(settings)
    vocabulary = Vocabulary(corpus)
    model = Classifier(len(vocabulary), settings.width)
    train(model, corpus, vocabulary, settings)
    log.info("all sentences: %.2f", accuracy(model, corpus, vocabulary, 0))
    log.info("long sentences: %.2f", accuracy(model, corpus, vocabulary, settings.shortest))


if __name__ == "__main__":
    main()
