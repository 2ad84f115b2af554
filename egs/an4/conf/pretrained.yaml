# A hybrid on the features of a frozen wav2vec 2.0 encoder. It needs the pretrained extra, and downloads 380 MB.
system: hybrid
alignments: gmm.yaml
features:
  type: pretrained
  encoder:
    name: facebook/wav2vec2-base-960h  # English; docs/pretrained.md names one for other languages
    layer: 8
model:
  convolutions: []
  size: 192
  dilations: [1, 2, 1]
  dropout: 0.2
  mmi_weight: 0.3
  mmi_scale: 0.6
augment:
  stretch: [0.85, 1.15]
  time_masks: 2
  time_mask_frames: 4
train:
  epochs: 8
  batch_size: 16
  optimizer: muon
  learning_rate: 4e-3
  second_momentum: 0.98
  weight_decay: 0.1
  schedule: one_cycle
  average: 2
