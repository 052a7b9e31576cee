"""A whole build in order: checks, models, the files asked for, and the report."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from fstlm.base import parallel
from fstlm.base.errors import FstlmError, import_extra
from fstlm.dialogue.moves import chosen_moves
from fstlm.project import dialogue, report
from fstlm.project.cache import Cache, Step
from fstlm.project.destination import Destination
from fstlm.project.figures import Figures
from fstlm.project.inputs import Inputs
from fstlm.project.modeling import Modeling, stored
from fstlm.project.outputs import Output


def run(inputs: Inputs, destination: Destination, steps: Cache) -> list[Step]:
    """The steps whose files are to be published."""
    outputs = Output.wanted(inputs)
    paths = [*report.FILES, *(path for output in outputs for path in output.paths())]
    destination.require_free(paths, map(inputs.recipe.path, inputs.digests))
    _check_states(inputs, steps)
    _check_recognizer(inputs, steps)

    modeling = Modeling(inputs, steps)
    general = modeling.models[-1]
    states = dialogue.state_models(modeling)
    rescorer = dialogue.rescorer(modeling, states or general)
    made: dict[str, Any] = {"model": general, "states": states, "rescorer": rescorer}

    @cache
    def load(name: str) -> Any:
        return stored(made[name])

    # For each kind of output: what it depends on, and what is written for a state.
    kinds: dict[str, tuple[Any, Callable[[Any], Any]]] = {
        "grammar": (inputs.of_grammar, lambda _: inputs.grammar),
        "model": (general.key, lambda _: load("model")),
        "vocabulary": (modeling.words.key, lambda _: modeling.vocabulary),
        "states": (states and states.key, lambda _: load("states")),
        "states/*": (states and states.key, lambda state: load("states").for_state(state)),
        "grammars/*": (states and states.key, lambda state: load("states").grammar_for(state)),
        "rescorer": (rescorer and rescorer.key, lambda _: load("rescorer")),
    }
    written = []
    for output in outputs:
        needs, thing_for = kinds[output.kind]
        written.append(steps.step(output.name, [needs, inputs.of("words")], partial(output.write, thing_for)))

    sizes = {name: (step.folder / name).stat().st_size for step in written for name in step.files}
    figures = Figures(modeling).gather(states, rescorer)
    figures["outputs"] = [{"file": name, "bytes": size} for name, size in sizes.items()]
    return [*written, steps.step("report", figures, partial(report.write, figures))]


def _check_states(inputs: Inputs, steps: Cache) -> None:
    if not (inputs.recipe.states and (grammar := inputs.grammar)):
        return

    def check() -> None:
        for state, wanted in inputs.recipe.states.items():
            try:
                chosen_moves(grammar, {state: wanted})
            except FstlmError as error:
                raise FstlmError(error.cause, inputs.recipe.place("states", state), error.remedy) from error

    steps.figures("states check", [inputs.of("states"), inputs.of_grammar], check)


def _check_recognizer(inputs: Inputs, steps: Cache) -> None:
    if not (inputs.measured and (turns := inputs.measured.with_audio)):
        return
    for module in ("pocketsphinx", "soundfile", "soxr"):
        import_extra(module, "pocketsphinx")

    def check() -> None:
        from fstlm.recognizers import audio, dictionary
        from fstlm.recognizers.preparation import Acoustics

        parallel.each(lambda turn: audio.read(str(turn.audio_path))[1], turns)
        own = inputs.recognizer.get("dictionary")
        Acoustics.load(
            inputs.recognizer.get("acoustic_model"), dictionary.read(own) if own else dictionary.Dictionary()
        )

    steps.figures("audio check", inputs.of("audio", "dictionary", "acoustic_model"), check)
