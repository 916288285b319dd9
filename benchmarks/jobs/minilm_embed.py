"""Embeds sentences with all-MiniLM-L6-v2. An argument says how often."""

import sys

import torch
import torch.nn.functional as F
from transformers import AutoModel, AutoTokenizer

name = "sentence-transformers/all-MiniLM-L6-v2"
tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)
texts = [
    "The ferry left before dawn.",
    "A boat departed early in the morning, unseen.",
    "A kettle sang.",
]
batch = tokenizer(texts, return_tensors="pt", padding=True)
for _ in range(int(sys.argv[1]) if sys.argv[1:] else 1):
    with torch.inference_mode():
        hidden = model(**batch).last_hidden_state
        mask = batch["attention_mask"].unsqueeze(-1)
        vectors = F.normalize((hidden * mask).sum(1) / mask.sum(1), dim=1)
print((vectors @ vectors.T).round(decimals=3).tolist())
