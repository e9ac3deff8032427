"""A port on the runs that a recording holds, whatever the probes of this release would ask."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from rnnconform.judge.models.checks import ModelCheck
from rnnconform.judge.models.claim import Claim
from rnnconform.judge.models.explaining import Explainer
from rnnconform.judge.models.exploring import NoInputs
from rnnconform.judge.models.hookup import Hookup
from rnnconform.judge.models.output_signatures import claimed
from rnnconform.judge.models.pairing_tensors import Link
from rnnconform.judge.models.prober import Prober
from rnnconform.judge.models.probes.memory import name_memory_cause, name_state_cause, stream_in_pieces
from rnnconform.judge.models.probes.padding import judge_padding
from rnnconform.judge.models.probes.sizes import state_sizes
from rnnconform.judge.models.probing import Probed, concluded, fit_both
from rnnconform.judge.models.recorded.folding import SUMS, FoldedModel
from rnnconform.judge.models.recorded.runs import RecordedCall, RecordedProbe, Recording
from rnnconform.judge.models.recorded.saved_outputs import SavedHookup, SavedOutputs, key_of
from rnnconform.judge.models.roles import label, with_roles
from rnnconform.judge.models.samples import Feed, Sampler
from rnnconform.judge.models.setting_up import check_options, link_up
from rnnconform.judge.models.side_by_side import Key, Outcome, SideBySide
from rnnconform.judge.models.signatures import InputMatch, told_order
from rnnconform.network.precision import FORMATS, Array
from rnnconform.results.contents import Contents
from rnnconform.results.errors import InputError
from rnnconform.results.rounding import Rounding, of_format
from rnnconform.results.runnable import CannotRun, DeclaredTensor, LayerCall


@dataclass(frozen=True, eq=False, kw_only=True)
class Replay(SideBySide):
    """All that would be asked of the original is read from the calls themselves."""

    recording: Recording
    first: RecordedCall

    def first_feed(self) -> Feed:
        return self.first

    def expect(self, feeds: Sequence[Feed]) -> list[list[Array]]:
        return [list(call.outputs) for call in _recorded(feeds)]

    def watch_original(self, feeds: Sequence[Feed]) -> tuple[list[list[Array]], dict[str, LayerCall]]:
        return self.expect(feeds[:-1]), dict(_recorded(feeds)[-1].layers)

    def starts_alike(self) -> bool:
        return self.recording.starts_alike

    def tolerances(self, outcome: Outcome) -> Iterator[dict[Key, Array]]:
        calls = _recorded(outcome.feeds)
        yield {(call, at): calls[call].tolerances[at] for call, at in outcome.comparisons}

    def _allow_for(self, rounding: Rounding, outcome: Outcome) -> Outcome:
        """A model that rounds as it did when it was recorded needs no allowance."""
        return outcome if outcome.agrees else super()._allow_for(rounding, outcome)

    def _on_grid(self, rounding: Rounding, feeds: Sequence[Feed], seed: int) -> list[list[Array]]:
        raise CannotRun("measuring it needs the model itself, and not a recording")


def _recorded(feeds: Sequence[Feed]) -> list[RecordedCall]:
    calls = [feed for feed in feeds if isinstance(feed, RecordedCall)]
    if len(calls) < len(feeds):
        raise CannotRun("the recording does not hold this call")
    return calls


def replay(original: Contents, port: Contents, partners: Mapping[str, str], claim: Claim) -> Probed:
    recording = original.runnable
    assert isinstance(recording, Recording) and port.runnable
    rows = [ModelCheck(probe.name) for probe in recording.probes]
    signature = rows[0]
    with port.runnable.borrowed():
        try:
            explainer = _set_up(recording, original, port, partners, claim, signature)
        except NoInputs as refusal:
            signature.doubts.append(str(refusal))
            return Probed(rows)
        if not explainer:
            return Probed(rows)
        prober = Prober(explainer, claim)
        found, signature.findings = signature.findings, []
        for probe, row in zip(recording.probes, rows, strict=True):
            _replay(probe, prober, row)
            if row.findings and not prober.shown:
                break
        signature.findings[:0] = found
    for factors in recording.folds:
        signature.conventions.append(
            f"An axis of {len(factors):,} values was compared by {SUMS} weighted sums of them."
        )
    return concluded(prober, rows)


def _replay(probe: RecordedProbe, prober: Prober, check: ModelCheck) -> None:
    hookup, gaps = prober.both.hookup, []
    for run in probe.runs:
        calls = [_for_port(call, prober.sampler) for call in takewhile(lambda call: not _gap(call, hookup), run.calls)]
        if len(calls) < len(run.calls) and (run.needed or isinstance(hookup, SavedHookup)):
            gaps.append(_gap(run.calls[len(calls)], hookup))
        if not calls or not (outcome := prober.calls(calls, check, needed=run.needed)):
            continue
        if calls[0].sample.lengths:
            judge_padding(prober, outcome, check)
        elif calls[0].sample.state:
            name_state_cause(prober, outcome, check)
        elif calls[1:] and calls[0].sample == calls[1].sample:
            name_memory_cause(prober, outcome, check)
        if check.findings:
            return
    check.doubts += probe.doubts
    if probe.name == "shapes":
        if any(run.calls[0].label and not _gap(run.calls[0], hookup) for run in probe.runs):
            check.compared.append("your inputs")
        state_sizes(prober, check)
        # The sizes that a port fixes bound the verdict, as they would against the model.
        check.doubts += gaps[:1] if isinstance(hookup, SavedHookup) else []
        return
    check.doubts += gaps[:1]
    check.compared += probe.compared
    if probe.name == "state":
        stream_in_pieces(prober, check)
        if len(check.compared) > len(probe.compared) and not prober.sampler.with_role("state"):
            del check.compared[: len(probe.compared)]  # which says that neither takes a state
    if probe.name == "padding":
        check.doubts += _unknown_padding(hookup)


def _gap(call: RecordedCall, hookup: Hookup) -> str:
    """Why the port cannot be judged on this call, if it cannot."""
    if isinstance(hookup, SavedHookup):
        missing = hookup.missing(call)
        return f"{missing[0]} was not saved; save every output of every call" if missing else ""
    fixed = {
        letter: size
        for plan, x in zip(hookup.plans, call.arrays, strict=False)
        for letter, size, own in zip(plan.axes, plan.sizes, x.shape, strict=False)
        if letter != "-" and size not in (None, own)
    }
    if hookup.chunk and call.sample.steps % hookup.chunk:
        fixed["t"] = 4 * hookup.chunk
    options = " ".join(f"--{'batch' if letter == 'b' else 'steps'} {size}" for letter, size in fixed.items())
    return options and f"the port does not take {call.sample}, as recorded; record with {options}"


def _unknown_padding(hookup: Hookup) -> Iterator[str]:
    for link in hookup.inputs:
        ours, theirs = hookup.plans[link.ours].declared, hookup.declared[link.theirs]
        if theirs.padding not in (None, ours.first_token if ours.padding is None else ours.padding):
            name = label(theirs, link.theirs, "the input")
            yield (
                f"the port skips steps where {name} is {theirs.padding:g}, but no recorded input is padded that way; "
                "compare the port with the model itself"
            )


def _for_port(call: RecordedCall, sampler: Sampler) -> RecordedCall:
    """With the inputs that only the port takes."""
    count = len(call.arrays)
    if count == len(sampler.plans):
        return call
    made = sampler.feed(call.sample)
    return replace(call, arrays=call.arrays + made.arrays[count:], real=call.real + made.real[count:])


def _set_up(
    recording: Recording,
    original: Contents,
    port: Contents,
    partners: Mapping[str, str],
    claim: Claim,
    check: ModelCheck,
) -> Explainer | None:
    """None if `check` has found that nothing can be replayed."""
    names = {one.name for one in recording.interface.inputs}
    if claim.examples.positional or not names.isdisjoint(claim.examples.named):
        raise InputError(f"{original.name} holds its own inputs; drop --inputs here, and give them to `record`")
    hookup: Hookup
    if isinstance(port.runnable, Recording | SavedOutputs):
        port = replace(port, runnable=_saved(recording, port))
        sampler, hookup = recording.sampler, _saved_hookup(recording, port, claim, check)
    else:
        if not (fitted := fit_both(original, port, claim.with_examples(port.examples), check)):
            return None
        port = fitted[1]
        sampler, hookup = _called_hookup(recording, original, port, claim, check)
    firsts = [run.calls[0] for run in recording.probes[0].runs]
    if not (first := next((call for call in firsts if not _gap(call, hookup)), None)):
        check.doubts.append(_gap(firsts[0], hookup))
        return None
    first = _for_port(first, sampler)
    sticks = {at: replace(recording.yardsticks[at], claim=claim) for at in claimed(claim, recording.outputs)}
    time_axes = {at: stick.time_axis for at, stick in enumerate(recording.yardsticks) if stick.time_axis is not None}
    both = Replay(
        recording,
        replace(sampler, base=first.sample),
        replace(hookup, time_axes=time_axes),
        recording.outputs,
        sticks,
        _rounding(original, port),
        recording=recording,
        first=first,
    )
    if isinstance(hookup, SavedHookup):
        return Explainer(both, original, port, partners, recording.outputs)
    if not (linked := link_up(both, first, first.outputs, time_axes, claim, check)):
        return None
    return Explainer(both.with_hookup(linked[0]), original, port, partners, linked[1])


def _rounding(original: Contents, port: Contents) -> Rounding | None:
    """What the stored tolerances do not allow for."""
    assert original.runnable and port.runnable
    if FORMATS[port.runnable.dtype].eps > FORMATS[original.runnable.dtype].eps:
        return port.rounding or of_format(port.runnable.dtype)
    if original.quantised or port.unmodelled:
        return Rounding(name="quantisation")
    return port.rounding if port.quantised else None


def _called_hookup(
    recording: Recording, original: Contents, port: Contents, claim: Claim, check: ModelCheck
) -> tuple[Sampler, Hookup]:
    assert port.runnable
    model = FoldedModel(port.runnable, recording.folds) if recording.folds else port.runnable
    causal = all(found.layer.direction == "forward" for found in (*original, *port))
    match = InputMatch(with_roles(recording.interface), with_roles(model.interface), claim, check)
    sampler, hookup = match.hook_up(recording.sampler, model, causal=causal)
    for finding in (finding for finding in check.findings if finding.code != "size-frozen"):
        raise InputError(
            f"{original.name} was made for other inputs than {port.name} takes ({finding.message}); "
            "name the recording of this model"
        )
    return sampler, hookup


def _saved(recording: Recording, port: Contents) -> SavedOutputs:
    try:
        if isinstance(port.runnable, Recording):
            return SavedOutputs.among(port.runnable, recording)
        assert isinstance(port.runnable, SavedOutputs)
        port.runnable.check_against(recording)
        return replace(port.runnable, interface=recording.interface)
    except InputError as error:
        raise InputError(f"{port.name}: {error}") from None


def _saved_hookup(recording: Recording, port: Contents, claim: Claim, check: ModelCheck) -> SavedHookup:
    assert isinstance(port.runnable, SavedOutputs)
    saved, plans, links = port.runnable, recording.sampler.plans, []
    if claim.pairs:
        raise InputError("--pair: saved outputs pair by their keys; save them in the recording's order")
    check_options(claim, recording.outputs)
    for at in claimed(claim, recording.outputs):
        output = recording.outputs[at]
        if any(key_of(call.name, "output", at) in saved.arrays for call in recording.calls):
            order = told_order(claim, output, DeclaredTensor(shape=recording.calls[0].outputs[at].shape))
            links.append(Link(at, at, settled=True, order=order))
        else:
            check.doubts.append(f"output_{at + 1} was saved for no call; save it, or name the others with --outputs")
    if not links:
        raise NoInputs(check.doubts.pop())
    inputs = tuple(Link(at, at, settled=True, order=tuple(range(len(plan.axes)))) for at, plan in enumerate(plans))
    declared = [plan.declared for plan in plans]
    return SavedHookup(saved, declared, plans, inputs, tuple(links), saved=saved, folds=recording.folds)
