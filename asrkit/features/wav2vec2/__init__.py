"""Encoders of the wav2vec 2.0 family (Baevski et al., 2020), HuBERT and WavLM among them."""
