"""One Optuna study, resumable after any trial."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState
from pydantic import TypeAdapter, ValidationError

from bench.files import write_atomically
from bench.hashing import derive_seed
from bench.results.schema import Scalar, Trial
from bench.tuning.space import Choice, Range, Space

Check = Callable[[float, float], bool]
"""Takes a trial's score so far and how far luck may have lowered it, and tells whether to prune the trial."""
Objective = Callable[[int, dict[str, Scalar], Check], Trial]

_TRIALS = TypeAdapter(list[Trial])
_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}


def search(
    space: Space,
    objective: Objective,
    seed: int,
    journal: Path | None,
    on_trial: Callable[[Trial], None],
    starts: Sequence[Mapping[str, Scalar]] = (),
    leader: Callable[[list[Trial]], Trial | None] | None = None,
) -> list[Trial]:
    """Returns all the trials, having run those that `journal` lacks. First come the defaults, then the `starts`.

    With a `leader`, which picks the best trial so far, the space's probes come next, each as a change to that trial.
    """
    distributions = {name: _distribution(item) for name, item in space.tuned.items()}
    trials, first = _read(journal) if journal else [], space.first_trials(starts)
    probes = space.probes()
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)  # or it announces each study
    study = optuna.create_study(direction="maximize", pruner=optuna.pruners.MedianPruner(n_startup_trials=1))
    optuna.logging.set_verbosity(verbosity)
    for number in range(space.trials):
        if number < len(trials):
            study.add_trial(_as_optuna(trials[number], distributions))
        else:
            # A sampler for each trial makes a resumed study draw what an unbroken one would.
            startup = min(10, max(2, space.trials // 4))
            study.sampler = optuna.samplers.TPESampler(seed=derive_seed(seed, number), n_startup_trials=startup)
            if number < len(first):
                study.enqueue_trial(first[number])
            elif leader and number < len(first) + len(probes):
                study.enqueue_trial((leader(trials) or trials[0]).params | probes[number - len(first)])
            asked = study.ask(distributions)
            trial = objective(number, asked.params, _checker(asked, trials))
            study.tell(asked, trial.value if trial.state == "complete" else None, _STATES[trial.state])
            trials.append(trial)
            if journal:
                write_atomically(journal, _TRIALS.dump_json(trials))
        on_trial(trials[number])
    return trials


def _checker(trial: optuna.Trial, earlier: list[Trial]) -> Check:
    step = -1

    def check(value: float, margin: float) -> bool:
        nonlocal step
        step += 1
        trial.report(value, step)
        rivals = [one.checks[step] for one in earlier if one.state == "complete" and step < len(one.checks)]
        return trial.should_prune() and (not margin or value + margin < max(rivals, default=value))

    return check


def _read(journal: Path) -> list[Trial]:
    try:
        return _TRIALS.validate_json(journal.read_bytes())
    except (FileNotFoundError, ValidationError):  # trials can be run again
        return []


def _distribution(item: Range | Choice) -> BaseDistribution:
    if isinstance(item, Choice):
        return CategoricalDistribution(item.choices)
    if isinstance(item.low, int) and isinstance(item.high, int):
        return IntDistribution(item.low, item.high, log=item.log)
    return FloatDistribution(item.low, item.high, log=item.log)


def _as_optuna(trial: Trial, distributions: dict[str, BaseDistribution]) -> optuna.trial.FrozenTrial:
    return optuna.trial.create_trial(
        state=_STATES[trial.state],
        value=trial.value,
        params=trial.params,
        distributions=distributions,
        intermediate_values=dict(enumerate(trial.checks)),
    )
