system: gmm
