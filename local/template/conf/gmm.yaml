# HMM-GMM. The tree and the mixtures grow only as far as the corpus bears; docs/models.md lists every setting.
system: gmm
features:
  type: mfcc
lm:
  order: 3  # for clips of one word each, write `type: isolated` instead
