# A hybrid on the features of a frozen wav2vec 2.0 encoder. It needs the pretrained extra, and downloads 380 MB.
system: hybrid
alignments: gmm.yaml
features:
  type: pretrained
  encoder:
    name: facebook/wav2vec2-base-960h  # English; docs/pretrained.md names one for other languages
    layer: 8
    with_fbank: true  # the encoder was trained on sentences, and mishears some lone words that a GMM does not
  num_mel_bins: 40
lm:
  type: isolated
model:
  convolutions: []
  size: 192
  dilations: [1, 2, 1]
  dropout: 0.2
  mmi_weight: 0.3
  mmi_scale: 0.6
augment:
  stretch: [0.85, 1.15]
  frequency_masks: 2
  frequency_mask_bins: 250
  time_masks: 3
  time_mask_frames: 4
train:
  epochs: 6
  batch_size: 48
  optimizer: muon
  learning_rate: 4e-3
  second_momentum: 0.98
  weight_decay: 0.1
  schedule: one_cycle
  average: 2
tune:
  gmm_weights: [0.1, 0.2, 0.3, 0.4]
  lm_weights: [4, 6, 8, 10, 12, 15, 18]
