# DeepSpeech 2, sized for two cores.
system: deepspeech
alignments: gmm.yaml  # for splicing
features:
  type: fbank
  num_mel_bins: 40
tokens:
  type: char
model:
  normalisation: bins
  convolutions:  # frequency first, then time
    - {channels: 24, kernel: [5, 7], stride: [2, 2]}
    - {channels: 24, kernel: [5, 5], stride: [2, 2]}
  cell: lstm
  layers: 3
  hidden_size: 128
  dropout: 0.15
augment:
  splice_probability: 0.7
  tempo: [0.85, 1.15]
  speed: [0.87, 1.13]
  frequency_masks: 2
  frequency_mask_bins: 8
  time_masks: 1
  time_mask_frames: 8
train:
  epochs: 85
  batch_size: 12
  learning_rate: 4e-3
  second_momentum: 0.98
  weight_decay: 0.1
  schedule: one_cycle
  clip_norm: 50
  average: 8
