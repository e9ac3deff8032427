"""`options.keras` in a case."""

from typing import Annotated, Literal

from pydantic import BeforeValidator

from rnnconform.suite.fields import BackendOptions, Misfit, Omitted, Word, typed

KerasOmission = Literal["training", "convert_to_tensor", "input_signature", "final_states"]


class KerasOptions(BackendOptions):
    unroll: bool = False
    """Unroll the time loop."""
    mask: Word[Literal["implicit", "explicit"]] = "implicit"
    """`implicit`: Keras passes on the mask of a `Masking` layer. `explicit`: every layer is given `mask=`."""
    zero_output_for_mask: bool = False
    """The output at a padded step is zero, and not a copy of the previous output."""
    mixed_precision: Annotated[Literal[False, True, "mixed_float16", "mixed_bfloat16"], BeforeValidator(typed)] = False
    """Keep float32 variables and compute in 16 bits. `true` means the case's 16-bit dtype, or else float16."""
    tokens: Word[Literal["int32", "int64", "float32"]] = "int32"
    """The type of the token input, with a `vocabulary`. float32 is what `keras.Input` has by default."""
    time_distributed: bool = False
    """A dense layer on a sequence is wrapped in `TimeDistributed`."""
    activation_layer: bool = False
    """A dense layer's activation is an `Activation` layer, and not its argument."""
    sequential: bool = False
    """The model is a `Sequential`, with one input and one output, and not functional."""
    file: Word[Literal["keras", "h5"]] = "keras"
    """The format that `keras+reload` saves in."""
    signature: bool = True
    """Give the SavedModel export the shapes of the inputs. `false` calls a plain `model.export(path)`."""
    omit: Omitted[KerasOmission] = ()
    """Arguments and calls to leave out, so that the framework's defaults are tested."""

    @property
    def narrows(self) -> bool:
        return bool(self.mixed_precision)

    def check(self, dtype: str) -> None:
        policy = self.mixed_precision
        if policy and (dtype == "float64" or (dtype != "float32" and policy not in (True, f"mixed_{dtype}"))):
            raise Misfit("options.keras.mixed_precision", f"this mixed precision does not go with dtype {dtype}")


OPTIONS = KerasOptions
