system: gmm
lm:
  type: isolated
