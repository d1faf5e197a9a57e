# The leaderboard's rows on the six other datasets. Run it from the repository's root, once the cards' images are there.
- data: [datasets/mpox.yaml, datasets/fundus.yaml, datasets/oct.yaml,
         datasets/busi.yaml, datasets/herlev.yaml, datasets/knee.yaml]
  method: [majority, densenet201_lr, vit_small_patch14_dinov2.lvd142m_lr, resnet50, dre_net, auto]
  protocol: cv3
  budget: quick
- data: [datasets/mpox.yaml, datasets/fundus.yaml, datasets/oct.yaml]
  method: [dre_net, auto]
  protocol: cv3
  budget: quick
  trials: 0
- {method: vit_small_patch14_dinov2.lvd142m_lr, budget: quick}  # on the X-rays, so that it joins the overview
