"""One network trained end to end: a single backbone, or DRE-Net's two side by side."""

from bench.data.images import Labelled
from bench.engine.augmentation import Aug, count_views
from bench.engine.backbones.workload import measure, seconds
from bench.engine.runtime import Runtime
from bench.engine.tensorfile import under
from bench.engine.training.recipe import Recipe
from bench.methods.base import Context, Cost, Method, Model, Params, State
from bench.methods.networks.network import Branch, Network, backbone_for
from bench.methods.networks.training import fine_tune, views_an_epoch
from bench.methods.registry import MethodInfo


class FineTuned(Method):
    embeds = True
    inner_split = "holdout"

    def __init__(self, info: MethodInfo) -> None:
        self.names, self.version = info.backbones, info.version

    def backbones(self, recipe: Recipe) -> list[tuple[str, str]]:
        return list(zip(self.names, recipe.weights.split(","), strict=True))

    def aug(self, params: Params, context: Context) -> Aug:
        return context.aug

    def fit(self, train: Labelled, params: Params, context: Context) -> Model:
        recipe = Recipe.model_validate(params)
        return fine_tune(self.backbones(recipe), train, recipe, context, self.version)

    def restore(self, state: State, params: Params, n_classes: int, context: Context) -> Model:
        return self.restored_network(state, params, n_classes, context)

    def restored_network(self, state: State, params: Params, n_classes: int, context: Context) -> Network:
        """The saved backbones are the `weights` of `params`."""
        recipe = Recipe.model_validate(params)
        runtime = Runtime.of(context.device, recipe.precision, cached=False)
        aug = self.aug(params, context)
        branches = [Branch(name, weights, recipe, aug, runtime) for name, weights in self.backbones(recipe)]
        network = Network(branches, n_classes, context.seed)
        network.classifier.load_state_dict(under("classifier.", state))
        return network.to(runtime.device)

    def check(self, params: Params) -> None:
        Recipe.model_validate(params)

    def cost(self, params: Params, images: int, context: Context) -> Cost:
        recipe = Recipe.model_validate(params)
        runtime = Runtime.of(context.device, recipe.precision)
        drawn = images * recipe.epochs * views_an_epoch(recipe, context.aug)
        drawn = min(drawn, recipe.max_steps * recipe.batch_size or drawn)
        predicted = images * count_views(context.aug, recipe.test_views) / 3
        flops = shared = parameters = activations = 0.0
        for name, weights in self.backbones(recipe):
            work = measure(backbone_for(name, weights, recipe), name, recipe.image_size)
            cut = work.is_cut
            parts = [work.late, work.pool] if cut else [work.late]  # uncut, both hold the whole model
            if recipe.layers == "last" and cut:
                shared += work.early.flops * images * count_views(context.aug, recipe.views)
            else:
                parts.append(work.early)
            flops += sum(part.flops for part in parts) * (3 * drawn + predicted)
            parameters += sum(part.parameters for part in parts)
            activations += sum(part.activations for part in parts) * runtime.dtype.itemsize * recipe.batch_size
        times = seconds(flops, runtime), seconds(shared, runtime)
        if runtime.device.type == "cpu":
            return Cost(*times, memory=24 * parameters + 2 * activations)
        # A plan is refused by the card's figure, so that one is a floor: DRE-Net trains a backbone at a time, and
        # frozen layers keep no activations.
        kept = 1 / 2 if recipe.layers == "all" else 1 / 8
        return Cost(*times, memory=24 * parameters, card_memory=4 * parameters + kept * activations)
