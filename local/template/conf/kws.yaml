# A keyword network, for clips of one word each.
system: kws
features:
  type: fbank
  num_mel_bins: 40
tokens:
  type: word
lm:
  type: isolated
model:
  normalisation: {over: utterance, variances: false}
  convolutions:  # frequency first, then time
    - {channels: 16, kernel: [5, 5], stride: [2, 2]}
    - {channels: 24, kernel: [3, 3], stride: [2, 2]}
  size: 96
  dilations: [1, 2, 3, 1]
  label_smoothing: 0.1
augment:
  shift_seconds: 0.1
  stretch: [0.85, 1.15]
  frequency_warp: [0.92, 1.08]
  frequency_masks: 2
  frequency_mask_bins: 7
  time_masks: 1
  time_mask_frames: 10
train:
  epochs: 20
  batch_size: 48
  optimizer: muon
  learning_rate: 6e-3
  second_momentum: 0.98
  weight_decay: 0.1
  schedule: one_cycle
  average: 2
