"""The steps that need turns: a model for each state, and a rescorer."""

import fstlm
from fstlm.ngram.model import BackoffModel
from fstlm.project import notes
from fstlm.project.cache import Step
from fstlm.project.general_model import TRANSCRIPTS, Modeling
from fstlm.project.model_steps import Made, model_of, model_step


def state_models(modeling: Modeling) -> Step | None:
    """The general model adapted to each state, if the turns or the recipe name any."""
    inputs, recipe, general = modeling.inputs, modeling.recipe, modeling.models[-1]

    def make() -> Made:
        model: BackoffModel | None = model_of(general)
        if inputs.turns and not inputs.dev:
            # The weights are then tuned on held-out training turns, which this model must not have seen.
            corpora = {label: part for label, part in modeling.part_models().items() if label != TRANSCRIPTS}
            model = modeling.blend(general.figures.get("worth"), corpora).merged() if corpora else None
        with notes.withheld():
            adapted = fstlm.adapt(
                inputs.turns or None,
                dev=inputs.dev.turns if inputs.dev else None,
                classes=inputs.classes,
                grammar=inputs.grammar,
                moves=inputs.moves or None,
                general=model,
                order=recipe.order,
                smoothing=recipe.smoothing,
                vocab=modeling.vocabulary,
                worth=recipe.worth,
            )
        return adapted, {"description": f"The model above, adapted to {len(adapted.states):,} states"}

    needs = general.key, inputs.of("text", "turns", "dev", "states", "worth"), inputs.of_grammar
    return model_step(modeling.cache, "per state", needs, make) if inputs.states else None


def rescorer(modeling: Modeling, model: Step) -> Step | None:
    """A rescorer with this model, if dev has N-best lists to tune it on."""
    inputs = modeling.inputs
    if not (inputs.dev and (lists := inputs.dev.with_lists)):
        return None
    confusions = [turn for sample in inputs.training for turn in sample.with_lists]

    def make() -> Made:
        with notes.withheld():
            tuned = fstlm.tune(lists, model_of(model), confusions=confusions or None)
        return tuned, {"description": "The last model" + ", with learned confusions" * bool(confusions)}

    return model_step(modeling.cache, "rescorer", [model.key, inputs.of("text", "turns", "dev")], make)
