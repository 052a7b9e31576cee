"""Which kind of acoustic model a name stands for, and its weights on the best device."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from fstlm.base.errors import FstlmError, Place, import_extra, listed
from fstlm.recognizers.neural import hub

if TYPE_CHECKING:
    import torch

Kind = Literal["ctc", "whisper"]

_EXAMPLES = "give one such as openai/whisper-base or facebook/wav2vec2-base-960h"
_TRAINING_ONLY = "masked_spec_embed"  # published checkpoints leave it out


class Loaded(NamedTuple):
    """A transformers model, ready to run, and its feature extractor."""

    module: Any
    extractor: Any


def kind_of(name: str) -> Kind:
    """Of a folder or a hub name. Reads config.json alone, so it is quick and needs no torch."""
    config = hub.settings(name, "config.json")
    if config is None:
        raise FstlmError("this is not an acoustic model: it has no config.json", Place(name), _EXAMPLES)
    architectures = [str(one) for one in config.get("architectures") or ()]
    if "WhisperForConditionalGeneration" in architectures:
        return "whisper"
    if any(one.endswith("ForCTC") for one in architectures):
        return "ctc"
    what = listed(architectures) or config.get("model_type", "of no stated type")
    raise FstlmError(f"this model ({what}) is neither a CTC model nor Whisper", Place(name), _EXAMPLES)


def load(name: str, kind: Kind, dtype: "torch.dtype | None" = None) -> Loaded:
    """On a GPU if there is one. No code of the model's own is run, and nothing is unpickled."""
    if (found := kind_of(name)) != kind:
        raise FstlmError(f"expected a {kind} model, but this is a {found} model", Place(name))
    import_extra("torch", "neural")
    transformers = import_extra("transformers", "neural")
    if not (hub.settings(name, "preprocessor_config.json") or hub.settings(name, "processor_config.json")):
        remedy = "save the model's processor beside it"
        raise FstlmError("it has no preprocessor_config.json", Place(name), remedy)
    folder = hub.folder_with_weights(name)
    device, quickest = _device_and_dtype()
    loader = transformers.AutoModelForCTC if kind == "ctc" else transformers.AutoModelForSpeechSeq2Seq
    safely = {"trust_remote_code": False, "local_files_only": True}
    try:
        with _quiet(transformers.utils.logging):
            extractor = transformers.AutoFeatureExtractor.from_pretrained(folder, **safely)
            module, report = loader.from_pretrained(
                folder, dtype=dtype or quickest, use_safetensors=True, output_loading_info=True, **safely
            )
    except Exception as error:  # transformers and safetensors have no common class for a bad model
        reason = str(error).strip().partition("\n")[0].partition(". ")[0]
        raise FstlmError(f"transformers cannot load this model: {reason}", Place(name)) from error
    if missing := sorted(key for key in report["missing_keys"] if not key.endswith(_TRAINING_ONLY)):
        raise FstlmError(f"some of its weights are missing: {listed(missing, 2)}", Place(name))
    return Loaded(module.to(device).eval().requires_grad_(False), extractor)


def _device_and_dtype() -> tuple[str, "torch.dtype"]:
    """bfloat16 only where the hardware has it: emulated, it is slower than float32."""
    import torch

    if torch.cuda.is_available():
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return "cuda", torch.bfloat16 if native else torch.float32
    if torch.backends.mps.is_available():
        return "mps", torch.float32
    return "cpu", torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


@contextmanager
def _quiet(logging: Any) -> Iterator[None]:
    """Without transformers' bar and its report on the weights, which `load` checks itself."""
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
