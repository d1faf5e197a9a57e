"""One network trained end to end: a single backbone, or DRE-Net's two side by side."""

from collections.abc import Sequence
from typing import Any

from bench.data.images import Labelled
from bench.engine.backbones.weights import Weights
from bench.engine.tensorfile import under
from bench.methods.base import Context, Cost, FinishedTrial, Model, Params, State
from bench.methods.networks.cost import cost_of
from bench.methods.networks.network import Branch, Network, NetworkConfig
from bench.methods.networks.training import fine_tune
from bench.methods.pretrained import PretrainedMethod


class NetworkMethod[C: NetworkConfig](PretrainedMethod[C]):
    """A method that fine-tunes backbones.

    Its trials are short, and scored on one held-out quarter of the training part. The final fit goes on from the
    good ones.
    """

    inner_split = "holdout"
    cautious = True
    probes = True

    def fit(self, train: Labelled, params: Params, context: Context) -> Model:
        """Returns a model that is trained from the pretrained weights."""
        return self.train_on(train, params, context, [])

    def final_model(self, train: Labelled, params: Params, trials: Sequence[FinishedTrial], context: Context) -> Model:
        """Returns a model that is trained from the mean of the good trials' weights."""
        return self.train_on(train, params, context, networks_of([trial for trial in trials if trial.is_good]))

    def train_on(self, train: Labelled, params: Params, context: Context, earlier: Sequence[Network]) -> Model:
        """Returns the backbones, fine-tuned as one network. It starts from the `earlier` ones, if there are any."""
        config = self.configure(params).as_trained(len(train), context)
        return fine_tune(config, train, context, self.info.version, earlier)

    def weights_needed(self, params: Params) -> set[Weights]:
        """Returns the weights that any of its networks loads."""
        return {weights for config in self.configure(params).apart() for weights in config.weights}

    def restore(self, state: State, params: Params, n_classes: int, context: Context) -> Model:
        """Returns the network of the saved backbones and linear layer."""
        return restored_network(self.configure(params), state, n_classes, context)

    def cost(self, params: Params, images: int, context: Context) -> Cost:
        """Returns an estimate from a few steps of each of its networks."""
        return cost_of(self.configure(params).as_trained(images, context), images, context, self.info.version)


class FineTuned(NetworkMethod[NetworkConfig]):
    """The papers' plain fine-tuning."""

    config_class = NetworkConfig


def networks_of(trials: Sequence[FinishedTrial]) -> list[Network]:
    """Returns every network that these trials fine-tuned."""
    models: list[Any] = [model for trial in trials for model in trial.models()]
    networks = [model if isinstance(model, Network) else model.network for model in models]
    return [member for network in networks for member in network.members or [network]]


def restored_network(config: NetworkConfig, state: State, n_classes: int, context: Context) -> Network:
    """Returns a saved network. Its backbones are the configuration's `weights`."""
    network = Network([Branch(backbone, config, context) for backbone in config.backbones()], n_classes, context.seed)
    network.classifier.load_state_dict(under("classifier.", state))
    return network.to(context.device)
