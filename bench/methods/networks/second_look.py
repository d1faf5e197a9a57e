"""Crops for a second network to look at, where a first one found its evidence. They need no labels or boxes."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from bench.data.images import Images
from bench.engine.backbones.inference import for_inference
from bench.engine.views import every_pair
from bench.methods.networks.network import Branch

_STEPS_FROM_THE_MIDDLE = 7
"""Centres lie on a grid, so that folds often choose the same crop and share its cached activations."""


class SalientCrops:
    """Centres each crop on the places, in the map at a convolutional branch's cut, that most move its top score."""

    def __init__(self, branch: Branch, class_weights: Tensor, side: float, focus: float) -> None:
        self.side, self._focus = side, focus
        self._branch, self._class_weights = branch, class_weights.detach().to(branch.runtime.device)
        self._found: dict[str, np.ndarray] = {}

    def centres(self, images: Images) -> np.ndarray:
        """Returns each crop's centre, across and down, from -1 to 1."""
        if new := [at for at, key in enumerate(images.keys) if key not in self._found]:
            unseen = images.take(new)
            self._found |= zip(unseen.keys, self._locate(unseen), strict=True)
        return np.stack([self._found[key] for key in images.keys])

    def _locate(self, images: Images) -> np.ndarray:
        branch, runtime = self._branch, self._branch.runtime
        layers = for_inference(branch.layers, runtime.device, runtime.dtype)
        views, centres = branch.to_predict(images, 1), []
        for batch in torch.stack(every_pair(views)).split(runtime.inference_batch, dim=1):
            inputs = views.load(*batch)
            with runtime.autocast():
                maps = branch.frozen(inputs).requires_grad_()
                features = layers(maps)
            top_scores = (features.float() @ self._class_weights.T).amax(dim=1)
            (gradients,) = torch.autograd.grad(top_scores.sum(), maps)
            centres.append(self._centre_of(gradients.float().square().sum(dim=1, keepdim=True)))
        on_grid = (torch.cat(centres) * _STEPS_FROM_THE_MIDDLE).round() / _STEPS_FROM_THE_MIDDLE
        return on_grid.clamp(self.side - 1, 1 - self.side).cpu().numpy()

    def _centre_of(self, saliency: Tensor) -> Tensor:
        """Returns each map's centre of mass. Raising it to the power `focus` draws that toward its highest peak."""
        saliency = F.avg_pool2d(saliency, 3, stride=1, padding=1)[:, 0]
        mass = (saliency / saliency.amax(dim=(1, 2), keepdim=True).clamp_min(1e-30)) ** self._focus
        cells = mass.shape[-1]
        places = (2 * torch.arange(cells, device=mass.device) + 1) / cells - 1
        moments = torch.stack([mass.sum(dim=1) @ places, mass.sum(dim=2) @ places], dim=1)
        return moments / mass.sum(dim=(1, 2))[:, None].clamp_min(1e-30)
