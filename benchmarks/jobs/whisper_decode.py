"""Has whisper-tiny transcribe three seconds of a rising tone."""

import numpy as np
import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor

processor = WhisperProcessor.from_pretrained("openai/whisper-tiny")
model = WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
time = np.arange(48000) / 16000
sound = (0.3 * np.sin(2 * np.pi * 220 * time * (1 + time)) * np.sin(7 * time)).astype("float32")
features = processor(sound, sampling_rate=16000, return_tensors="pt").input_features
with torch.no_grad():
    tokens = model.generate(features, max_new_tokens=12, language="en", task="transcribe")
print(processor.batch_decode(tokens))
