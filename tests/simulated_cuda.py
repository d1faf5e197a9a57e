"""A CUDA card that is really the CPU, so that the CUDA branches run on a machine without one.

    python tests/simulated_cuda.py run --method resnet18 --data phantoms --workers 1    # any bench command

Its tensors say `cuda:0`, meet torch's own CUDA autocast rules, and draw from a random generator of their own. It
refuses what CUDA refuses: mixed devices, `.numpy()`, fused optimisers over unlike layouts, and any wait for the card
while a graph is captured. It also refuses the pooling whose gradient torch 2.11 gets wrong. A capture computes
nothing, and a replay repeats the recorded operators on the recorded memory, with their Python numbers frozen.

It knows nothing of kernels, cuDNN, streams' races, memory or speed. It covers one process, and replaces torch's CUDA
device guard for good, so give it a process of its own. SIMULATED_MAJOR=8 makes it a card with bf16.
"""

import contextlib
import os
import sys
import types
import weakref
from collections import Counter
from unittest import mock

import torch
import torch._dynamo  # it lists the functions of torch.cuda when imported, so before they are replaced
from torch import Tensor
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

aten = torch.ops.aten
CARD = torch.device("cuda:0")
_WAITS = {aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.equal, aten._unique2, aten.bincount}
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
_FUSED = {aten._fused_adam_, aten._fused_adamw_, aten._fused_sgd_}
_PRODUCTS = {aten.mm, aten.addmm, aten.bmm, aten.convolution, aten.convolution_backward}


class OnCard(Tensor):
    """The CPU's memory under the card's name and dispatch keys, as torch's FakeTensor does it."""

    reported = CARD
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, plain):
        return Tensor._make_subclass(cls, plain, False, dispatch_device=True, device_for_backend_keys=CARD)

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        if func is torch.ops.prim.device.default:
            return OnCard.reported
        raise RuntimeError(f"{func} ran outside the simulation")

    def numpy(self, *, force=False):
        if force:
            return self.detach().cpu().numpy()
        raise TypeError("can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() first.")

    def tolist(self):
        return self.cpu().tolist()

    def __repr__(self):
        return f"OnCard({self.detach().cpu()})"

    def __deepcopy__(self, memo):
        copy = memo[id(self)] = self.detach().clone().requires_grad_(self.requires_grad)
        vars(copy).update(vars(self))
        return copy


def tree_leaves(tree):
    """This and the next do what their namesakes in torch do, several times sooner. Every operator calls them."""
    if isinstance(tree, dict):
        tree = list(tree.values())
    return [leaf for branch in tree for leaf in tree_leaves(branch)] if isinstance(tree, (list, tuple)) else [tree]


def tree_map_only(kind, function, tree):
    if isinstance(tree, dict):
        return {name: tree_map_only(kind, function, branch) for name, branch in tree.items()}
    if isinstance(tree, (list, tuple)):
        return type(tree)([tree_map_only(kind, function, branch) for branch in tree])
    return function(tree) if isinstance(tree, kind) else tree


def _plain(tensor):
    """The same memory, as the CPU's."""
    layout = tensor.storage_offset(), tensor.shape, tensor.stride()
    return torch.empty(0, dtype=tensor.dtype).set_(tensor.untyped_storage(), *layout)


def _memory(tensor):
    return tensor.untyped_storage().data_ptr()


class Graph:
    def __init__(self, card):
        self.card, self.calls, self.made, self.before = card, [], set(), {}

    def record(self, func, args, kwargs):
        args, kwargs = tree_map_only(Tensor, lambda t: _plain(t) if type(t) is OnCard else t.clone(), (args, kwargs))
        given = {_memory(t): t.untyped_storage() for t in tree_leaves((args, kwargs)) if isinstance(t, Tensor)}
        for at in given.keys() - self.made - self.before.keys():
            self.before[at] = given[at], given[at].clone()
        result = self.card.compute(func, args, kwargs)
        fresh = {n: t for n, t in enumerate(tree_leaves(result)) if isinstance(t, Tensor) and _memory(t) not in given}
        self.made |= set(map(_memory, fresh.values()))
        if fresh or func._schema.is_mutable:
            self.calls.append((func, args, kwargs, {n: _plain(t) for n, t in fresh.items()}))
        return result

    def replay(self):
        self.card.counts["replays"] += 1
        with _disable_current_modes(), torch.no_grad():
            for func, args, kwargs, fresh in self.calls:
                results = tree_leaves(self.card.compute(func, args, kwargs))
                for number, place in fresh.items():
                    place.copy_(results[number])


class Card(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.graph, self.graphs = None, weakref.WeakSet()
        self.counts, self.generator, self.sync_debug_mode = Counter(), torch.Generator(), 0

    def compute(self, func, args, kwargs):
        """One operator, on plain tensors."""
        if torch.Tag.nondeterministic_seeded in func.tags:
            with torch.random.fork_rng(devices=[]):
                torch.set_rng_state(self.generator.get_state())
                result = func(*args, **kwargs)
                self.generator.set_state(torch.get_rng_state())
            return result
        if func.overloadpacket in _PRODUCTS and args[0].dtype == torch.float16 and not func._schema.is_mutable:
            # Summed in float32, as on a card. A CPU's own fp16 products are very slow.
            result = func(*tree_map_only(Tensor, Tensor.float, args), **kwargs)
            return tree_map_only(Tensor, Tensor.half, result)
        return func(*args, **kwargs)

    @contextlib.contextmanager
    def capture(self, graph, **_):
        self.graph, random = graph, self.generator.get_state()
        self.counts["captures"] += 1
        self.counts["older graphs alive at a capture"] += len(self.graphs)  # collecting one would spoil it
        self.graphs.add(graph)
        try:
            yield
        finally:
            self.graph = None
            with _disable_current_modes():
                for storage, before in graph.before.values():
                    storage.copy_(before)
            graph.before.clear()
            self.generator.set_state(random)

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if func is torch.ops.prim.device.default:
            return OnCard.reported
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        there, target = [t for t in tensors if type(t) is OnCard], kwargs.get("device")
        to_card = torch.device(target).type in ("cuda", OnCard.reported.type) if target else bool(there)
        if not (there or to_card):
            return func(*args, **kwargs)
        if target:
            kwargs["device"] = torch.device("cpu")
        self._check(func, args, there, [t for t in tensors if type(t) is not OnCard], to_card)
        self.counts["operators"] += 1
        if torch.Tag.inplace_view in func.tags:
            args[0].data = OnCard(func(*tree_map_only(OnCard, _plain, args), **kwargs))
            return args[0]
        if self.graph:
            result = self.graph.record(func, args, kwargs)
        else:
            result = self.compute(func, *tree_map_only(OnCard, _plain, (args, kwargs)))
        if func._schema.is_mutable and isinstance(result, Tensor):
            return next((kwargs[a.name] for a in func._schema.arguments if a.is_out), args[0])
        return tree_map_only(Tensor, OnCard, result) if to_card else result

    def _check(self, func, args, there, here, to_card):
        packet = func.overloadpacket
        if packet in (aten._to_copy, aten.copy_):
            if here or not to_card:
                self._wait("to the card" if to_card and (not there or type(args[0]) is OnCard) else "from the card")
        elif packet in _INDEXING and type(args[0]) is OnCard:
            if here or any(index is not None and index.dtype == torch.bool for index in args[1]):
                self._wait("index")
        elif there and any(t.ndim or (t is args[0] and func._schema.is_mutable) for t in here):
            raise RuntimeError(f"Expected all tensors to be on the same device, but found cuda:0 and cpu: {func}")
        elif packet in _WAITS:
            self._wait(packet.__name__)
        elif packet in _PRODUCTS and not there[0].is_floating_point():
            raise NotImplementedError(f"{func} is not implemented on CUDA for {there[0].dtype}")
        elif packet in _FUSED:
            for alike in zip(
                *(group for group in args[: 3 if packet is aten._fused_sgd_ else 4] if group), strict=False
            ):
                if len({(t.dtype, *(s for s, n in zip(t.stride(), t.shape, strict=True) if n > 1)) for t in alike}) > 1:
                    raise RuntimeError("params, grads and state must have same dtype, device, and layout")
        elif packet is aten.avg_pool2d_backward and any(args[4]) and not args[1].is_contiguous():
            raise RuntimeError("padded average pooling has wrong gradients in channels-last")
        if any(t.dtype == torch.float64 for t in there):
            self.counts["float64, which MPS lacks"] += 1

    def _wait(self, why):
        if self.sync_debug_mode == "error":
            raise RuntimeError(f"called a synchronizing CUDA operation ({why})")
        if self.graph:
            raise RuntimeError(f"CUDA error: operation not permitted when stream is capturing ({why})")
        self.counts["waits"] += 1


def _backward_as_meta(run):
    """Autograd's engine wants a real stream for a CUDA gradient, so the card goes by another name inside it."""

    def disguised(*args, **kwargs):
        with mock.patch.object(OnCard, "reported", torch.device("meta")):
            return run(*args, **kwargs)

    return disguised


def _as_without_a_mode(card, function):
    """Under any dispatch mode, some of torch's composite operators take a path that never waits for the card.

    So this one is first run on plain tensors, where the profiler tells what it really calls.
    """

    def checked(*args, **kwargs):
        if card.graph:
            with _disable_current_modes(), torch.autograd.profiler.profile() as profile:
                function(*tree_map_only(OnCard, _plain, args), **tree_map_only(OnCard, _plain, kwargs))
            for name in {"aten::masked_select", "aten::nonzero"} & {event.name for event in profile.function_events}:
                card._wait(f"{name}, in {function.__name__}")
        return function(*args, **kwargs)

    return checked


@contextlib.contextmanager
def simulated_cuda(capability=(7, 5)):
    """A T4 by default, which has fp16; from (8, 0), bf16 too."""
    card, nothing = Card(), lambda *_, **__: None
    stream = types.SimpleNamespace(wait_stream=nothing, is_capturing=lambda: card.graph is not None)
    cuda = {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "current_device": lambda: 0,
        "get_device_capability": lambda *_: capability,
        "get_device_name": lambda *_: "simulated card",
        "get_device_properties": lambda *_: types.SimpleNamespace(total_memory=16e9),
        "get_arch_list": lambda: ["sm_75", "sm_80", "sm_90", "compute_120"],
        "manual_seed_all": card.generator.manual_seed,
        "get_rng_state": lambda *_: card.generator.get_state(),
        "set_rng_state": lambda state, *_: card.generator.set_state(state),
        "get_sync_debug_mode": lambda: card.sync_debug_mode,
        "set_sync_debug_mode": lambda mode: setattr(card, "sync_debug_mode", mode),
        "is_bf16_supported": lambda *_, **__: True,
        "Stream": lambda *_: stream,
        "current_stream": lambda *_: stream,
        "_exchange_device": lambda _: 0,
        "_maybe_exchange_device": nothing,
        "stream": lambda _: contextlib.nullcontext(),
        "is_current_stream_capturing": stream.is_capturing,
        "CUDAGraph": lambda: Graph(card),
        "graph": card.capture,
        **dict.fromkeys(("_lazy_init", "set_device", "synchronize", "empty_cache"), nothing),
    }
    torch._C._ensureCUDADeviceGuardSet()
    # With another accelerator registered, autograd does not ask the driver for streams.
    torch.utils.backend_registration._setup_privateuseone_for_python_backend("unused")
    torch._C._set_only_lift_cpu_tensors(True)  # or torch.tensor(device=) would go round the dispatch mode
    torch.backends.cudnn.enabled = False
    with (
        mock.patch.multiple(torch.cuda, **cuda),
        mock.patch.multiple(torch.accelerator, current_accelerator=lambda **_: CARD, current_stream=lambda *_: stream),
        mock.patch.object(torch, "_has_compatible_shallow_copy_type", lambda a, b: a.is_cuda == b.is_cuda),
        mock.patch.object(F, "cross_entropy", _as_without_a_mode(card, F.cross_entropy)),
        mock.patch.object(
            torch.autograd, "_engine_run_backward", _backward_as_meta(torch.autograd._engine_run_backward)
        ),
        torch.autograd.set_multithreading_enabled(False),
        card,
    ):
        yield card


if __name__ == "__main__":
    from bench.cli.app import main

    with simulated_cuda((int(os.environ.get("SIMULATED_MAJOR", "7")), 5)) as card:
        try:
            main()
        finally:
            print(dict(card.counts), file=sys.stderr)
