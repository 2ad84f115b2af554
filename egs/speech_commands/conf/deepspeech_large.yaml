# The settings of deepspeech.pytorch's AN4 tutorial: 87 million parameters, for a GPU.
system: deepspeech
features:
  type: spectrogram
  frame_length_ms: 20
  frame_shift_ms: 10
  window: hamming
tokens:
  type: char
lm:
  type: isolated
model:
  normalisation: utterance
  convolutions:  # frequency first, then time
    - {channels: 32, kernel: [41, 11], stride: [2, 2]}
    - {channels: 32, kernel: [21, 11], stride: [2, 1]}
  cell: lstm
  layers: 5
  hidden_size: 1024
  bidirectional: true
augment:
  tempo: [0.85, 1.15]
  gain_db: [-6, 8]
train:
  epochs: 25
  batch_size: 16
  optimizer: adamw
  learning_rate: 3e-4
  weight_decay: 1e-5
  schedule: anneal
  anneal: 1.01
  clip_norm: 300
