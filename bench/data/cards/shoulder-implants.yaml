# Shoulder Implant X-Ray Manufacturer Classification: UCI no. 517, doi:10.24432/C5F893, CC BY 4.0.
name: shoulder-implants
source: uci
is_default: true
credit: >-
  The X-rays are [UCI dataset 517](https://doi.org/10.24432/C5F893) (CC BY 4.0), collected and labelled by
  Stark, Urban, Porhemmat, Feeley, Okada and Baldi.
digest: a130aa78749bf760
download:
  what: the X-rays
  url: https://archive.ics.uci.edu/static/public/517/shoulder+implant+x+ray+manufacturer+classification.zip
  mirror_variable: BENCH_UCI_URL
  file: uci-517.zip
  images_sha256: b484f6409ea73272b946492d278c8d724ab1fe5bfa5565d2d8ed96c6dfeb33b1
open_world_halves: [[Cofield, Depuy], [Cofield, Tornier]]  # Sultan, Table 15
study: shoulder
caveats:
  auto: >-
    These X-rays informed the defaults of `auto`: about 30 recipes were tried on images that are test images here.
    Its figures here may be somewhat optimistic.
