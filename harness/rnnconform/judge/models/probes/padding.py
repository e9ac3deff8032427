"""The probe of padded rows."""

from collections.abc import Sequence
from dataclasses import replace

from rnnconform.judge.diagnosis import explained
from rnnconform.judge.models.checks import ModelCheck, known_cause
from rnnconform.judge.models.inside import layer_findings
from rnnconform.judge.models.prober import Prober
from rnnconform.judge.models.side_by_side import Outcome
from rnnconform.results.runnable import DeclaredTensor


def padded_rows(prober: Prober, check: ModelCheck) -> None:
    sampler, base = prober.sampler, prober.base
    told = sampler.with_role("lengths") or sampler.with_role("mask")
    declared = bool(told) or any(plan.declared.padding is not None for plan in sampler.plans)
    if sampler.first.time_axis is None or base.steps < 2:
        check.compared.append("a call has one step, which cannot be padded")
        return
    ragged = tuple(max(1, base.steps * share // 5) for share in (2, 5, 0, 4, 3) * base.batch)[: base.batch]
    short = tuple(max(1, min(length, base.steps - 1 - row % 2)) for row, length in enumerate(ragged[::-1]))
    patterns = [(ragged, False), (short, False)]
    # A port that takes lengths has declared that its padding is at the end.
    if prober.both.original.interface.pads_anywhere and not sampler.with_role("lengths"):
        patterns.append((ragged, True))
    ends = []
    for lengths, first in patterns:
        orders = dict.fromkeys((lengths, tuple(sorted(lengths, reverse=True))))  # packing may demand sorted rows
        outcome = prober.first_of((replace(base, lengths=order, padded_first=first) for order in orders), check)
        if outcome:
            judge_padding(prober, outcome, check)
            ends.append("start" if first else "end")
        if outcome and check.findings:
            return
    if ends:
        check.compared.append(f"rows padded at the {' or the '.join(dict.fromkeys(ends))}")
    elif declared:
        check.doubts.append("the original runs on no padded input that was made; pass one with --inputs")
    else:
        check.compared.append("neither declares padding")


def judge_padding(prober: Prober, outcome: Outcome, check: ModelCheck) -> None:
    """What else there is to learn from a call with padded rows."""
    _masks_reach(prober, outcome, check)
    if check.findings:
        _name_padding_cause(prober, outcome, check)


def _masks_reach(prober: Prober, outcome: Outcome, check: ModelCheck) -> None:
    """A model is held to its own masks: two that both read the padding agree, and are both wrong."""
    explainer, feed, hookup = prober.explainer, outcome.feeds[0], prober.both.hookup
    sources = {link.theirs: link.ours for link in hookup.inputs}
    wanted = [
        prober.both.original.masked_layers,
        {name: sources[at] for name, at in hookup.port.masked_layers.items() if at in sources},
    ]
    if not any(wanted) or outcome.refusal:
        return
    first = next(real for real in feed.real if real is not None)
    sides = zip(
        ("original", "port"), (explainer.original, explainer.port), explainer.watch([feed]), wanted, strict=True
    )
    for side, model, seen, layers in sides:
        masks = {name: (first if (real := feed.real[at]) is None else real).T for name, at in layers.items()}
        if wrong := next((finding for _, finding, _ in layer_findings(model, seen, masks) if finding), None):
            wrong.blame, wrong.message = side, f"on {feed}, {wrong.message}"
            if outcome.agrees and not prober.claim.laws:
                wrong.message += "\nthe other model gives the same, so both are wrong"
            for finding in check.findings:
                finding.blame = side
            check.findings.insert(0, wrong)
            check.like |= {
                "batch": feed.sample.batch,
                "steps": feed.sample.steps,
                "lengths": list(feed.sample.lengths or ()),
            }
            return


def _name_padding_cause(prober: Prober, outcome: Outcome, check: ModelCheck) -> None:
    finding, hookup, feed = check.findings[0], prober.both.hookup, outcome.feeds[0]
    if feed.sample.padded_first and finding.blame == "port":
        finding.message += "\nrows padded at the end agree, but the original also skips padding at the start"
        return
    if finding.causes or finding.code != "wrong-values" or not outcome.first_bad:
        return
    at, real = outcome.first_bad[1], next(real for real in feed.real if real is not None)
    bad, time = outcome.comparisons[outcome.first_bad].bad, hookup.time_axes.get(at)
    padded = {1: ~real, 0: ~real.T}.get(-1 if time is None else time)
    if padded is not None and padded.shape == bad.shape[:2] and not bad[~padded].any():
        finding.message += "\nthe real steps agree: they differ only in what they return at padded steps"
        zeroed = [not y[padded].any() for y in (outcome.expected[0][at], outcome.seen[0][at])]
        explained(
            finding, [known_cause("padding_zeroed" if zeroed[1] else "padding_not_zeroed")] if any(zeroed) else []
        )
    elif finding.place != "after" and _is_told(prober.both.original.interface.inputs) and not _is_told(hookup.declared):
        explained(finding, [known_cause("mask_ignored")])


def _is_told(inputs: Sequence[DeclaredTensor]) -> bool:
    """Of its padding."""
    return any(one.padding is not None or one.role in ("lengths", "mask") for one in inputs)
