# A keyword network for the whole corpus on a GPU. UNMEASURED there: its settings are scaled up from kws.yaml.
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
    - {channels: 48, kernel: [5, 5], stride: [2, 2]}
    - {channels: 64, kernel: [3, 3], stride: [2, 1]}
  size: 256
  dilations: [1, 2, 3, 4, 1, 2, 3, 4]
  label_smoothing: 0.1
augment:
  shift_seconds: 0.1
  noise_dir: data/local/noise
  noise_probability: 0.5
  noise_level: [0, 0.3]
  stretch: [0.85, 1.15]
  frequency_warp: [0.92, 1.08]
  frequency_masks: 2
  frequency_mask_bins: 7
  time_masks: 1
  time_mask_frames: 10
train:
  epochs: 60
  batch_size: 256
  optimizer: muon
  learning_rate: 6e-3
  second_momentum: 0.98
  weight_decay: 0.1
  schedule: one_cycle
  average: 5
