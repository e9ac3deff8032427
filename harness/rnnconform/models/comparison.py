"""Two models, layer by layer and under the probes, and the verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath

from rnnconform.judge.conclusion import overall
from rnnconform.judge.diagnosis import explained
from rnnconform.judge.models.checks import ModelCheck
from rnnconform.judge.models.claim import Claim
from rnnconform.judge.models.layers import check_pair
from rnnconform.judge.models.links import link_findings
from rnnconform.judge.models.noise import OutputError
from rnnconform.judge.models.pairing import Pairing, is_among, pair_layers
from rnnconform.judge.models.probing import Probed, not_probed, probe
from rnnconform.judge.models.recorded.replaying import replay
from rnnconform.judge.models.recorded.runs import Recording
from rnnconform.judge.models.recorded.saved_outputs import SavedOutputs
from rnnconform.judge.models.rounded_weights import account, pair_steps, rounding_of
from rnnconform.models.assumptions import assumptions
from rnnconform.models.recordings.weights import restored
from rnnconform.models.stacks import stacks, watched
from rnnconform.report.wording import some
from rnnconform.results.contents import AS_FUNCTION, Contents
from rnnconform.results.errors import InputError
from rnnconform.results.findings import Finding
from rnnconform.results.records import Verdict
from rnnconform.targets.versions import versions_of

NARROW = "to check the recurrent layers alone, pass --recurrent-only"


@dataclass(frozen=True)
class PairVerdict:
    a: str
    b: str
    by: str  # "value" or "shape"
    verdict: Verdict


@dataclass(eq=False)
class Comparison:
    """What `compare` found. It holds no weights."""

    names: tuple[str, str]
    probes: list[ModelCheck] = field(default_factory=list)  # none where the claim is about the layers alone
    layers: list[ModelCheck] = field(default_factory=list)
    outputs: Sequence[str | int] = ()  # that the claim was narrowed to
    pairs: list[PairVerdict] = field(default_factory=list)
    unpaired: tuple[list[str], list[str]] = ([], [])
    left_out: list[str] = field(default_factory=list)  # not compared, and no check's own
    assumptions: list[str] = field(default_factory=list)
    rounding: str | None = None  # how the port computes, if that is coarser than the original
    errors: list[OutputError] = field(default_factory=list)  # of such a port
    # Since a recording was made: for each package with another release, the two.
    upgrades: dict[str, tuple[str, str]] = field(default_factory=dict)

    @property
    def checks(self) -> list[ModelCheck]:
        return [*self.probes, *self.layers]

    @property
    def verdict(self) -> Verdict:
        return overall(check.verdict for check in self.checks)

    @property
    def findings(self) -> list[Finding]:
        return [finding for check in self.checks for finding in check.findings]

    @property
    def doubts(self) -> list[str]:
        return list(dict.fromkeys(doubt for check in self.checks for doubt in check.doubts))

    @property
    def not_compared(self) -> list[str]:
        return [*(text for check in self.checks for text in check.not_compared), *self.left_out]

    @property
    def conventions(self) -> list[str]:
        return [text for check in self.checks for text in check.conventions]


def compare(a: Contents, b: Contents, claim: Claim | None = None) -> Comparison:
    """`a` is the original, and `b` the port."""
    a, b = _recording_first(a, b)
    claim = (claim or Claim()).with_examples(a.examples)
    result = Comparison(
        (PurePath(a.name).name,) * 2 if claim.laws else short_names(a.name, b.name), outputs=claim.outputs
    )
    a, b = replace(a, name=result.names[0]), replace(b, name=result.names[1])
    if is_replay := isinstance(a.runnable, Recording):
        a, b, result.upgrades = restored(a, b), restored(b, a), _upgrades(a, b)
    b = replace(b, rounding=rounding_of(a, b))
    seen: tuple[set[str], set[str]] = set(), set()
    if not (a.runnable and b.runnable) or claim.recurrent_only or claim.part:
        # Without probes that run both, only a real call shows how the layers of a graph connect and merge.
        (a, seen_a), (b, seen_b) = watched(a), watched(b)
        seen = seen_a, seen_b
    pairing = pair_layers(a, b)
    probed = Probed([]) if claim.recurrent_only or claim.part else _probed(a, b, pairing, claim)
    result.probes, result.errors = probed.rows, list(probed.errors) if b.rounding else []
    result.rounding = b.rounding.name if b.rounding else None
    ran_both = bool(a.runnable and b.runnable and probed.rows and probed.rows[0].compared)
    # Where the probes have judged every step at the outputs, how the port gets there is its own affair.
    shown = bool(probed.rows) and not probed.guided and not any(row.findings for row in probed.rows)
    shown &= ran_both or overall(row.verdict for row in probed.rows) == "pass"

    checks = {
        pair: check_pair(pair, result.names, whole_agrees=shown or ran_both, steps=pair_steps(pair, b.rounding))
        for pair in pairing.pairs
    }
    if not shown and not any(row.findings for row in probed.rows):
        for pair, finding in link_findings(pairing.pairs, result.names, seen):
            checks[pair].findings.append(finding)
    for check in checks.values():
        _weigh(check, shown=shown, narrowed=bool(claim.outputs), noisy=bool(b.rounding) and not claim.has_tolerance)
    result.layers = [*checks.values(), *_unpaired(a, b, pairing, result, part=claim.part, shown=shown)]
    if a.runnable and b.runnable and probed.rows and b.rounding and not (a.quantised or b.unmodelled or is_replay):
        result.layers += _other_weights(a, b, pairing, claim, result)
    result.pairs = [
        PairVerdict(p.a.name, p.b.name, "value" if p.by_value else "shape", c.verdict) for p, c in checks.items()
    ]
    result.unpaired = [found.name for found in pairing.unpaired[0]], [found.name for found in pairing.unpaired[1]]
    if not result.checks:
        result.layers.append(ModelCheck("layers", doubts=["neither model has a recurrent layer that could be read"]))
    if not (a.runnable and b.runnable):
        _spare_the_port(result, axes_known=_axes_known(a, b, pairing, claim))
    if not ran_both:
        for contents, layers in ((a, [p.a for p in pairing.pairs]), (b, [p.b for p in pairing.pairs])):
            result.assumptions += [f"in {contents.name}, {text}" for text in assumptions(layers)]
    if result.findings:
        _give_causes(result, a, b)
    return result


def short_names(a: str, b: str) -> tuple[str, str]:
    choices = (PurePath(a).name, PurePath(b).name), (a, b), (f"the first {a}", f"the second {b}")
    return next(names for names in choices if names[0] != names[1])


def _recording_first(a: Contents, b: Contents) -> tuple[Contents, Contents]:
    """It has answers to its own inputs alone, so it is the original wherever it is named."""
    if isinstance(b.runnable, Recording) and not isinstance(a.runnable, Recording):
        a, b = b, a
    for one in (a, b):
        if isinstance(one.runnable, SavedOutputs) and not isinstance(a.runnable, Recording):
            raise InputError(f"{one.name} holds outputs alone; compare it with the recording that they were made for")
    return a, b


def _upgrades(recorded: Contents, other: Contents) -> dict[str, tuple[str, str]]:
    """Of the packages that ran the recorded model, if the other one runs in the same way."""
    if not other.provenance.steps or other.provenance.steps != recorded.provenance.steps:
        return {}
    before = recorded.provenance.versions
    now = versions_of(before) | dict(other.provenance.versions)
    return {name: (old, now[name]) for name, old in before.items() if now.get(name, old) != old}


def _probed(a: Contents, b: Contents, pairing: Pairing, claim: Claim) -> Probed:
    partners = {pair.b.name: pair.a.name for pair in pairing.pairs}
    if isinstance(a.runnable, Recording):
        if b.runnable:
            return replay(a, b, partners, claim)
        return not_probed(
            f"{b.name} was not run: {b.why_not_run or f'it holds weights alone; {AS_FUNCTION}'}; {NARROW}"
        )
    if a.quantised and not claim.has_tolerance:
        return not_probed(f"{a.name} is quantised; name the float model first, or give a tolerance with --atol")
    if b.unmodelled and not claim.has_tolerance:
        return not_probed(f"the noise of {b.name} is not known, since {b.unmodelled}; give a tolerance with --atol")
    for one, other in ((a, b), (b, a)):
        if one.why_not_run:
            return not_probed(f"{one.name} was not run: {one.why_not_run}; {NARROW}")
        if not one.runnable and (one.others or one.unread or len(stacks(one)) != 1):
            rest = (
                f"its other layers ({some(one.others)}) cannot run"
                if one.others
                else "how its layers connect is not known"
            )
            if one.interface and one.interface.inputs:
                return not_probed(f"{one.name} was read, and not loaded to run; pass its path, or {NARROW}")
            return not_probed(f"{one.name} holds weights alone, so {rest}; {NARROW}, or {AS_FUNCTION}")
        if not one.runnable and other.layers and any(array.ndim > 1 for array in other.others.values()):
            return not_probed(
                f"{other.name} has more layers ({some(other.others)}) than the weights in {one.name}; {NARROW}"
            )
    if not (a.runnable or b.runnable):
        return Probed([])  # two bare stacks are their layers
    return probe(a, b, partners, claim)


def _other_weights(a: Contents, b: Contents, pairing: Pairing, claim: Claim, result: Comparison) -> list[ModelCheck]:
    """Noise hides a small change of a weight, so a port that rounds must account for them all."""
    assert b.rounding
    check, lost = account(a, b, pairing, b.rounding)
    if claim.outputs:  # those that differ may lead to other outputs alone
        lost += [finding.tensor for finding in check.findings if finding.tensor]
        check.findings = []
    if lost and claim.has_tolerance:
        result.left_out.append(f"the weights {some(lost)}, which have no counterpart")
    elif lost and not result.findings:
        check.doubts.append(
            f"no counterpart was found for {some(lost)}, and the noise of {b.rounding.name} could hide a change in "
            "them; compare the port with the float model that it was made from, or give --atol"
        )
    return [check] if a.others or b.others else []


def _weigh(check: ModelCheck, *, shown: bool, narrowed: bool, noisy: bool) -> None:
    """Other weights may be the same function, as when a normalisation was folded into them."""
    for finding in list(check.findings):
        is_reading = finding.code in ("weights-differ", "settings-differ")
        if shown and is_reading and (narrowed or check.reformed):
            check.findings.remove(finding)
            if noisy:
                check.doubts.append(f"{check.difference}, and the port's noise could hide the effect; give --atol")
            else:
                check.conventions.append(f"The outputs agree despite this difference: {check.difference}.")
        finding.place = finding.place or "in"


def _axes_known(a: Contents, b: Contents, pairing: Pairing, claim: Claim) -> bool:
    """Which axis of the whole model's input is time."""
    inputs = [one for model in (a.runnable, b.runnable) if model for one in model.interface.inputs]
    return bool(pairing.pairs or claim.transposes) or any(one.time_axis is not None for one in inputs)


def _spare_the_port(result: Comparison, *, axes_known: bool) -> None:
    """Weights do not say what their model does round them, so other numbers there are not shown to be wrong."""
    unrecorded = [doubt for check in result.layers for doubt in check.doubts]
    way_out = NARROW if axes_known else f"give the order of its axes with --transpose, or {AS_FUNCTION}"
    for row in result.probes if not any(check.findings for check in result.layers) else ():
        for finding in list(row.findings):
            outside = finding.place in ("before", "after") or finding.code in (
                "wrong-shape",
                "input-shape",
                "input-missing",
            )
            if outside or (not axes_known and finding.step == 0):
                row.findings.remove(finding)
                said = finding.message.replace("\n", "; ")
                row.doubts.append(
                    f"one file holds weights alone, which do not explain what the other model does ({said}); {way_out}"
                )
            elif unrecorded and finding.code == "wrong-values":
                row.findings.remove(finding)
                row.doubts += unrecorded


def _unpaired(
    a: Contents, b: Contents, pairing: Pairing, result: Comparison, *, part: bool, shown: bool
) -> Iterator[ModelCheck]:
    """What has no partner is a finding, unless the other model may hold it in a form that was not read."""
    for ours, theirs, own in ((a, b, pairing.unpaired[0]), (b, a, pairing.unpaired[1])):
        unseen = {name: f"{name} in {ours.name}: {reason}" for name, reason in ours.unread.items()}
        for found in own:
            label = f"{found.name} in {ours.name}"
            if not theirs.layers:
                unseen[found.name] = f"{label}: {theirs.name} has no recurrent layer that could be read"
            elif shown or theirs.unread or is_among(found.layer, list(theirs.others.values())):
                unseen[found.name] = f"{label}: {theirs.name} may hold it in a form that cannot be read as a layer"
            elif part and not all(pairing.unpaired):
                result.left_out.append(f"{label}, which is unpaired")
            else:
                layer = found.layer
                sizes = f"{layer.direction} {layer.cell}, {layer.features} → {layer.units}"
                is_part = not all(pairing.unpaired) and not (a.runnable and b.runnable)
                way_out = "; if one model is a part of the other, say so (--part)" if is_part else ""
                message = f"{label} ({sizes}) is unpaired: {theirs.name} has no layer for it{way_out}"
                yield ModelCheck(
                    found.name, [Finding(kind="shape", code="layer-unpaired", message=message, place="in")]
                )
        if result.probes:
            result.left_out += [f"on its own, the layer {text}" for text in unseen.values()]
        else:
            for name, text in unseen.items():
                yield ModelCheck(name, doubts=[f"{text}, so only running both models whole could check it"])


def _give_causes(result: Comparison, a: Contents, b: Contents) -> None:
    """A probe that differs in a layer has the cause that the layer's weights show; and the ledger is asked."""
    from rnnconform.models.known import cite, known_bugs  # a pass need not wait for the schema of cases

    in_layers = next((one.explanations for check in result.layers for one in check.findings if one.explanations), [])
    for row in result.probes:
        for finding in row.findings:
            if finding.place == "in" and not finding.explanations:
                explained(finding, [replace(one, residual=None) for one in in_layers])
            model, other = (a, b) if finding.blame == "original" else (b, a)
            cite(finding, known_bugs(finding, model, other, row.like))
