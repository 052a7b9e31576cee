"""The steps that need turns: a model for each state, and a rescorer."""

import fstlm
from fstlm.project import notes
from fstlm.project.cache import Step
from fstlm.project.modeling import TRANSCRIPTS, Made, Modeling, model_step, stored


def state_models(modeling: Modeling) -> Step | None:
    inputs, recipe, general = modeling.inputs, modeling.recipe, modeling.models[-1]

    def make() -> Made:
        model = stored(general)
        if inputs.turns and not inputs.dev:
            # The weights are then tuned on held-out training turns, which this model must not have seen.
            corpora = {label: stored(part) for label, part in modeling.parts.items() if label != TRANSCRIPTS}
            model = modeling.blend(general.figures.get("worth"), corpora).merged() if corpora else None
        with notes.withheld():
            adapted = fstlm.adapt(
                inputs.turns or None,
                dev=inputs.dev and inputs.dev.turns,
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
    inputs = modeling.inputs
    if not (inputs.dev and (lists := inputs.dev.with_lists)):
        return None
    confusions = [turn for sample in inputs.training for turn in sample.with_lists]

    def make() -> Made:
        with notes.withheld():
            tuned = fstlm.tune(lists, stored(model), confusions=confusions or None)
        return tuned, {"description": "The last model" + ", with learned confusions" * bool(confusions)}

    return model_step(modeling.cache, "rescorer", [model.key, inputs.of("text", "turns", "dev")], make)
