archive: an4_sphere.tar.gz
mirrors:
  - https://dldata-public.s3.us-east-2.amazonaws.com/an4_sphere.tar.gz
  - https://huggingface.co/datasets/espnet/an4/resolve/main/an4_sphere.tar.gz
checksum: sha256:a0525579493735d32b60fb6fa5975dd0eaacde087b0a4eeb7f13b7ef33077b12
landmark: etc/an4_train.transcription
