# A network on the GMM's states, sized for two cores. Its settings were chosen on held-out training speakers.
system: hybrid
alignments: gmm.yaml
features:
  type: fbank
  num_mel_bins: 40
model:
  normalisation: {level: true}
  convolutions:  # frequency first, then time
    - {channels: 16, kernel: [5, 7], stride: [2, 3]}
    - {channels: 32, kernel: [5, 3], stride: [2, 1]}
  dilations: [1, 2, 3, 2]
  dropout: 0.1
  mmi_weight: 0.3
  mmi_scale: 0.6
augment:
  stretch: [0.85, 1.15]
  frequency_warp: [0.92, 1.08]
  frequency_masks: 2
  frequency_mask_bins: 6
  time_masks: 1
  time_mask_frames: 8
train:
  epochs: 24
  batch_size: 8
  optimizer: muon
  learning_rate: 6e-3
  second_momentum: 0.98
  weight_decay: 0.1
  schedule: one_cycle
  average: 2
tune:
  gmm_weights: [0.1, 0.2, 0.3]  # the network alone was always worse on held-out speakers
  lm_weights: [4, 6, 8, 10, 12, 15, 18]
