"""A table of images × views, from which networks are fed: as pixels, or as a frozen network's outputs."""

import functools
import random
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from bench.data.images import Images
from bench.engine import clock
from bench.engine.augmentation import IDENTITY, NEAREST_FILL, Aug, warp
from bench.engine.backbones.inference import for_inference
from bench.engine.cache import Cache
from bench.engine.runtime import Runtime, memory_format
from bench.hashing import digest, digest_bytes


class Views(Protocol):
    """A table with a row for each image and a column for each of its augmented views."""

    shape: tuple[int, int]
    index_device: torch.device
    """Where `load` wants its indices."""

    def load(self, images: Tensor, views: Tensor) -> Tensor:
        """Returns a batch: for each pair of indices, that view of that image."""


def every_pair(views: Views) -> tuple[Tensor, Tensor]:
    """Returns the image and view indices of the whole table, image by image."""
    flat = torch.arange(views.shape[0] * views.shape[1], device=views.index_device)
    return flat // views.shape[1], flat % views.shape[1]


def resized(pixels: Tensor, size: int) -> Tensor:
    """Returns square images at this size."""
    return pixels if pixels.shape[-1] == size else F.interpolate(pixels, size, mode="bilinear", antialias=True)


class PixelViews:
    """Images stay on the device as uint8, and a view is computed when it is drawn."""

    def __init__(self, images: Images, aug: Aug, maps: np.ndarray, size: int, runtime: Runtime) -> None:
        self.images, self.maps, self.size, self.runtime = images, maps, size, runtime
        self.shape, self.index_device = maps.shape[:2], runtime.device
        self.nearest_fill = aug in NEAREST_FILL

    @functools.cached_property
    def _maps(self) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(self.maps)).to(self.runtime.device)

    @functools.cached_property
    def _pixels(self) -> Tensor:
        return torch.from_numpy(self.images.pixels).to(self.runtime.device)

    def load(self, images: Tensor, views: Tensor) -> Tensor:
        """Returns a batch: for each pair of indices, that view of that image."""
        pixels = resized(self._pixels[images] / 255, self.size)
        return warp(pixels, self._maps[images, views], nearest_fill=self.nearest_fill)

    def key(self, image: int, view: int) -> tuple[object, ...]:
        """Returns all that this view's pixels depend on, for cache keys."""
        view_map = self.maps[image, view]
        how = None if np.array_equal(view_map, IDENTITY) else (digest_bytes(view_map.tobytes()), self.nearest_fill)
        return self.images.keys[image], self.size, how


class FrozenViews:
    """What a frozen network makes of each view, computed once for all folds, trials and methods."""

    index_device = torch.device("cpu")

    def __init__(self, pixels: PixelViews, name: Sequence[object], network: Callable[[], nn.Module]) -> None:
        self.shape, self._pixels = pixels.shape, pixels
        self._cache = Cache(pixels.runtime.cache) if pixels.runtime.cache else None
        self._network = functools.cache(lambda: for_inference(network(), pixels.runtime.device, pixels.runtime.dtype))
        stem = digest(*name, *pixels.runtime.signature)
        self._keys = {(image, view): digest(stem, *pixels.key(image, view)) for image, view in np.ndindex(*self.shape)}
        if self._cache:
            with clock.stopped():
                self._fill(self._cache)

    def load(self, images: Tensor, views: Tensor) -> Tensor:
        """Returns a batch: for each pair of indices, that view of that image."""
        device = self._pixels.runtime.device
        outputs = self.load_on_cpu(images, views).to(device)
        return outputs.contiguous(memory_format=memory_format(device)) if outputs.ndim == 4 else outputs

    def load_on_cpu(self, images: Tensor, views: Tensor) -> Tensor:
        """Returns the batch on the CPU. Outputs that the cache holds are read without touching the GPU."""
        pairs = list(zip(images.tolist(), views.tolist(), strict=True))
        cache = self._cache
        found = {pair: entry["output"] for pair in pairs if cache and (entry := cache.get(self._keys[pair]))}
        lost = [pair for pair in pairs if pair not in found]  # never kept, evicted or damaged
        for start in range(0, len(lost), size := self._pixels.runtime.inference_batch):
            found |= self._compute(lost[start : start + size])
        outputs = torch.stack([found[pair] for pair in pairs])
        return outputs.movedim(-1, 1) if outputs.ndim == 4 else outputs

    def _fill(self, cache: Cache) -> None:
        # Each process takes its own order and looks again before each view, so several share the work.
        pairs = list(self._keys)
        random.Random().shuffle(pairs)
        batch = []
        for pair in pairs:
            if self._keys[pair] not in cache:
                batch.append(pair)
            if batch and (len(batch) == self._pixels.runtime.inference_batch or pair == pairs[-1]):
                self._compute(batch)
                batch = []

    def _compute(self, pairs: list[tuple[int, int]]) -> dict[tuple[int, int], Tensor]:
        runtime = self._pixels.runtime
        # Kernels are chosen by shape, so a full batch keeps a cached entry from depending on its company.
        is_padded = self._cache or runtime.device.type == "cuda"
        padded = pairs + pairs[:1] * (runtime.inference_batch - len(pairs) if is_padded else 0)
        inputs = self._pixels.load(*torch.tensor(padded, device=runtime.device).T)
        with torch.no_grad(), runtime.autocast():
            outputs = self._network()(inputs).to("cpu", runtime.dtype)
        if not outputs.sum(dtype=torch.float32).isfinite():  # fp16 overflows at 65,504
            raise FloatingPointError("the backbone's features are not finite")
        outputs = outputs.movedim(1, -1) if outputs.ndim == 4 else outputs  # stored channels-last
        if self._cache:
            for pair, output in zip(pairs, outputs, strict=False):
                self._cache.put(self._keys[pair], {"output": output})
        return dict(zip(pairs, outputs, strict=False))


class StoredViews:
    """Outputs already in memory, shaped (images, views, ...)."""

    def __init__(self, table: Tensor) -> None:
        self.shape, self.index_device, self._table = (table.shape[0], table.shape[1]), table.device, table

    def load(self, images: Tensor, views: Tensor) -> Tensor:
        """Returns a batch: for each pair of indices, that view of that image."""
        return self._table[images, views]


def infer(network: nn.Module, views: Views, runtime: Runtime) -> Tensor:
    """Returns the network's float32 output for the whole table, shaped (images, views, ...)."""
    network, outputs = for_inference(network, runtime.device, runtime.dtype), []
    pairs, size = torch.stack(every_pair(views)), runtime.inference_batch
    count = pairs.shape[1]
    if runtime.device.type == "cuda":  # cuDNN plans every convolution again for each new size of batch
        pairs = F.pad(pairs, (0, -count % size))
    for images, view_numbers in pairs.split(size, dim=1):
        inputs = views.load(images, view_numbers)
        with torch.no_grad(), runtime.autocast():
            outputs.append(network(inputs).float())
    return torch.cat(outputs)[:count].unflatten(0, views.shape)
