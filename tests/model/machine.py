"""A state machine that takes random steps on a real world and on the model, and compares them after each.

No acknowledged edit is lost without an error, a refusal changes nothing, an error's advice works, and the maps and
instances agree with the voxels. A failure prints its seed and steps.

`python -m tests.model.machine SEED COUNT` runs COUNT seeds from SEED on.
"""

import argparse
import logging
import random
import tempfile
import traceback
from collections import Counter
from pathlib import Path

from tests.model import model
from tests.model.driver import Driver, Recipe, unedited
from tests.model.edits import random_edits
from tests.model.invariants import check_growth, check_snapshot
from tests.model.model import SPELL, State
from worldbake import InputError, WorldbakeError

STEPS = 40
WEIGHTS = {"edit": 12, "bad_edit": 1, "compact": 1, "weather": 2, "roll_back": 3, "prune": 2, "rebake": 5}
WEIGHTS |= {"damage": 6, "repair": 1, "check": 2, "grow": 2}
PARTS = ("world.json", "head.json", "revisions", "pending", "history", "edits")
PARTS += ("regions", "network", "atlas", "erosion", "changes", "land")
# A revision that leaves no trace at all cannot be missed, so these are never deleted while head.json is damaged.
TRACES = ("world.json", "revisions", "pending")
# What an error may advise, with the longer of any two that overlap first.
ADVICE = ("--keep-changes --accept-loss", "repair --accept-loss", "--moved-edits", "worldbake repair", "--keep-changes")


class Machine:
    def __init__(self, folder, seed):
        self.random, self.real, self.steps, self.counts = random.Random(seed), Driver(folder), [], Counter()
        recipe = Recipe(self.random.randint(3, 5), snowy=False, grows=bool(seed % 2))
        self.state, self.revisions, self.revision = State(recipe, 256 if recipe.grows else 288), {}, 0
        self.weights = [weight * self.random.choice([1, 1, 3]) for weight in WEIGHTS.values()]  # each seed has a bias
        self.damaged = set()  # the parts that have been damaged since the world was last said to be whole
        self.deleted = set()
        self.ever_damaged = set()
        self.spoilt = {}  # the bytes left in each corrupted file, which even a refused bake may put right
        self.at_risk = 0  # revisions up to this one may have lost files, which no repair brings back
        self.real.bake(self.state.recipe)
        self.verify()

    def note(self, kind, *details):
        self.steps.append(" ".join(map(str, (kind, *details))))
        self.counts[kind.strip()] += 1

    def step(self):
        getattr(self, self.random.choices(list(WEIGHTS), self.weights)[0])()
        self.verify()

    def verify(self, must_open=False):
        """A world that can be read at all is the model's."""
        try:
            world = self.real.read()
        except WorldbakeError:
            if must_open or not self.damaged:
                raise
            return
        assert world.width == self.state.width, f"{world.width} columns are baked, not {self.state.width}"
        check_snapshot(self.state, unedited(self.state.recipe).cropped(world.width), world)
        assert world.revision >= self.revision, f"revision {world.revision} follows {self.revision}"
        self.world, self.revision, self.state = world, world.revision, self.state._replace(hashes=world.hashes)
        assert self.revisions.setdefault(world.revision, self.state).hashes == world.hashes, "a revision has changed"
        self.revisions[world.revision] = self.state
        if self.damaged:
            self.at_risk = self.revision
        else:
            assert (log := self.real.log()) == self.state.log, f"the log is {log}, not {self.state.log}"

    # Errors

    def attempt(self, operation):
        """Returns the operation's result and its error. One that is refused must change nothing."""
        before = self.real.files()
        try:
            return operation(), None
        except WorldbakeError as error:
            self.note("  refused", error)
            after = self.real.files()
            if not any(name.startswith("pending/") for name in before):  # which it may have compacted first
                changed = [name for name in before if after.get(name) != before[name] and name != "head.json"]
                changed = [name for name in changed if before[name] != self.spoilt.get(name) or name not in after]
                assert not changed, f"a refused operation has changed {changed}"
            revision = self.revision
            self.verify()
            assert self.revision == revision, "a refused operation has published a revision"
            return None, error

    def perform(self, operation, final=None):
        """Run an operation that only damage can stop, following each error's advice unless it says `final`."""
        met = set()  # a rebake mends only the current revision, so damaged history may then give another error
        while True:
            result, error = self.attempt(operation)
            if not error or (final and final in str(error)):
                return result
            assert str(error) not in met, f"the advice has not helped: {error}"
            met.add(str(error))
            self.follow_advice(error)

    def follow_advice(self, error, tried=()):
        """The command that an error names must work, or else ask for a consent that it has not been given."""
        assert self.damaged, f"a whole world gave an error: {error}"
        named = next((advice for advice in ADVICE if advice in str(error)), None)
        assert named, f"the error names no command: {error}"
        assert named not in tried, f"the advice goes in a circle: {error}"
        self.note("  advised", named)
        tried = (*tried, named)
        accepts = any("--accept-loss" in advice for advice in tried)
        rebakes, options = "repair" not in named, {"accept_loss": accepts}
        if rebakes:
            options |= {"keep_changes": True, "moved_edits": "leave" if "--moved-edits" in tried else None}
        _, refusal = self.attempt(
            lambda: self.real.bake(self.state.recipe, **options) if rebakes else self.real.repair(**options)
        )
        if refusal:
            return self.follow_advice(refusal, tried)
        if accepts:
            self.accept_loss()
        if rebakes:
            self.rebaked(self.state.recipe, self.state.log)
        else:
            self.repaired()

    def accept_loss(self):
        """Take from the real world which entries are left. It may have no others."""
        assert self.ever_damaged & {*TRACES, "edits"}, "a loss is claimed, but the log and the commits were not damaged"
        lost = model.missing_from(self.state.log, log := self.real.log())
        self.note("  accepted the loss", "of", len(lost), "of", len(self.state.log), "entries")
        self.state = State(self.real.recipe(), self.state.width, log, self.state.unlogged + lost)

    def accept_width(self):
        """A lost manifest may be all that knew of a growth or a rollback. No edit may be left outside."""
        if self.damaged & {*TRACES} and (width := self.real.width()) != self.state.width:
            self.note("  baked", width, "columns, not", self.state.width)
            self.state = self.state._replace(width=width, hashes=None)
        assert all(edit["x"] + edit["size"][0] <= self.state.width for edit in self.state.edits), "an edit is outside"

    def repaired(self):
        self.accept_width()
        if self.state.unlogged:
            self.state = self.state._replace(hashes=None)
        self.said_whole()

    def rebaked(self, recipe, log):
        same = (recipe, log) == (self.state.recipe, self.state.log) and not self.state.unlogged
        self.state = State(recipe, self.state.width, log, hashes=self.state.hashes if same else None)
        self.accept_width()
        self.verify(must_open=True)

    def said_whole(self):
        self.damaged.clear()
        self.deleted &= {"head.json"} - self.real.files().keys()
        self.real.check()
        self.verify()

    # Steps

    def edit(self):
        name, edits = random_edits(self.random, *self.pair(), self.state.edits)
        ticks, pending = self.random.choice([None] * 7 + [2]), self.random.random() < 0.6
        self.note("edit", name, edits, f"{ticks=} {pending=}")
        if self.perform(lambda: self.real.edit(edits, ticks, pending)) > self.revision:
            self.published(edits)
        else:  # it claims that they were there already
            check_snapshot(self.state._replace(log=(*self.state.log, edits), hashes=None), *self.pair())

    def pair(self):
        width = min(self.state.width, self.world.width)  # in a damaged world, the last that was read may be another's
        return unedited(self.state.recipe).cropped(width), self.world.cropped(width)

    def published(self, entry):
        self.state, self.revision = self.state._replace(log=(*self.state.log, entry), hashes=None), self.real.revision()

    def bad_edit(self):
        _, edits = random_edits(self.random, *self.pair(), self.state.edits)
        edits.append(
            edits[0] | self.random.choice([{"block": "cheese"}, {"y": 64}, {"x": self.state.width}, {"level": 9}])
        )
        self.note("bad edit", edits, f"pending={(pending := self.random.random() < 0.5)}")
        _, error = self.attempt(lambda: self.real.edit(edits, None, pending))
        assert isinstance(error, WorldbakeError if self.damaged else InputError)

    def grow(self):
        width = min(self.state.width + self.random.choice([256, 256, 512]), unedited(self.state.recipe).width)
        self.note("grow", width)
        self.perform(lambda: self.real.grow(width))
        if width > self.state.width:
            before, is_current = self.world, self.world.hashes == self.state.hashes
            self.state, self.revision = self.state._replace(width=width, hashes=None), self.real.revision()
            self.verify()
            if is_current and self.world.width == width:
                check_growth(self.state, before, self.world)

    def compact(self):
        self.note("compact")
        self.perform(self.real.compact)

    def weather(self):
        spell = self.random.choice(["rain", "sun", None]), self.random.choice([1, 8, 24]), self.random.choice([None, 2])
        self.note("weather", *spell)
        self.perform(lambda: self.real.weather(*spell))
        if self.real.revision() > self.revision:
            self.published(SPELL)

    def roll_back(self):
        number = self.random.choice(sorted(self.revisions)[-8:])
        self.note("roll back", number)

        def operation():
            try:
                return self.real.roll_back(number)
            except WorldbakeError:  # `check` does not read all that only earlier revisions need
                self.damaged |= self.ever_damaged if number <= self.at_risk else set()
                raise

        if not self.perform(operation, final="roll back to another revision"):
            assert number <= self.at_risk, f"revision {number} is gone, though it was neither pruned nor damaged"
            return
        self.state, self.revision = self.revisions[number], self.real.revision()
        if number <= self.at_risk and self.counts["accepted the loss"]:  # which holds for every revision's log
            lost = model.missing_from(self.state.log, log := self.real.log())
            self.state = self.state._replace(log=log, unlogged=self.state.unlogged + lost)

    def prune(self):
        self.note("prune", keep := self.random.choice([1, 2, 5]))
        dropped = self.perform(lambda: self.real.prune(keep))
        assert all(number <= self.real.revision() - keep for number in dropped), f"it has dropped {dropped}"
        self.revisions = {number: state for number, state in self.revisions.items() if number not in dropped}
        for number in sorted(self.revisions)[-keep:]:
            if number > self.at_risk:
                earlier = self.real.read_revision(number)
                assert earlier and earlier.hashes == self.revisions[number].hashes, f"revision {number} has changed"

    def rebake(self):
        old, log = self.state.recipe, self.state.log
        moved = old._replace(seed=self.random.choice([seed for seed in (3, 4, 5) if seed != old.seed]))
        recipe = self.random.choice([old, old._replace(snowy=not old.snowy), moved, moved])
        choice = self.random.choice([*["keep"] * 4, *["carry"] * 3, "leave", "leave", "discard", "no flag"])
        self.note("rebake", recipe, choice)
        if choice == "discard":
            self.real.bake(recipe, discard_changes=True)
            return self.rebaked(recipe, ())
        if choice == "no flag":
            _, error = self.attempt(lambda: self.real.bake(recipe))
            if not error:
                assert not log, "a plain bake has dropped changes"
                return self.rebaked(recipe, ())
            if self.damaged:
                return self.follow_advice(error)
            assert "--keep-changes" in str(error)
            choice = "keep"
        if self.damaged and choice == "carry":  # the model does not know what can still be read of the old ground
            self.repair()
        self.keep_changes(recipe, None if choice == "keep" else choice)

    def keep_changes(self, recipe, choice):
        edits, old, new = self.state.edits, unedited(self.state.recipe), unedited(recipe)
        ground_moved = model.differs_under(edits, old.ground, new.ground)
        may_stop = ground_moved or model.differs_under(edits, old.water, new.water)
        log = model.carried(self.state.log, old, new) if choice == "carry" and may_stop else self.state.log
        _, error = self.attempt(lambda: self.real.bake(recipe, keep_changes=True, moved_edits=choice))
        if not error:
            assert choice or not ground_moved, "edits are published on ground that has moved"
            assert log is not None, "a build is carried out of the world"
            self.note("  rebaked", choice)
            self.rebaked(recipe, log)
        elif "--moved-edits" not in str(error):
            self.follow_advice(error)
        else:
            assert log is None or (not choice and (may_stop or self.damaged)), "nothing stands in its way"
            self.keep_changes(recipe, "leave" if choice or self.damaged else self.random.choice(["carry", "leave"]))

    def damage(self):
        for _ in range(self.random.choice([1, 1, 2, 3])):
            files = self.real.files()
            part = self.random.choice([part for part in PARTS if any(name.startswith(part) for name in files)])
            names = [name for name in files if name.startswith(part)]
            names = self.random.choice([names, names[-1:], [self.random.choice(names)]])
            how = self.random.choice(["delete", "delete", "truncate", "overwrite"])
            if part == "head.json" and self.deleted & {*TRACES}:
                continue
            if part in TRACES and how == "delete" and "head.json" in self.damaged | self.deleted:
                how = "truncate"
            self.note("damage", how, *names)
            for name in names:
                path, half = self.real.folder / name, len(files[name]) // 2
                rest = b"" if how == "truncate" else b"\xff" * 8 + files[name][half + 8 :]
                self.spoilt[name] = files[name][:half] + rest
                path.unlink() if how == "delete" else path.write_bytes(self.spoilt[name])
            self.damaged.add(part)
            self.deleted |= {part} if how == "delete" or part == "head.json" else set()
        self.ever_damaged |= self.damaged
        self.at_risk = self.revision
        if self.random.random() < 0.3:
            self.note("drop the cache")
            self.real.drop_cache()

    def repair(self):
        self.note("repair")
        _, error = self.attempt(self.real.repair)
        if error:
            self.follow_advice(error, ("worldbake repair",))
        else:
            self.repaired()

    def check(self):
        self.note("check")
        _, error = self.attempt(self.real.check)
        if error:
            self.follow_advice(error)
        else:
            self.verify(must_open=True)


def run(folder, seed, steps=STEPS):
    """Returns how often each kind of step was taken. A failure has the seed and the steps as a note."""
    machine = Machine(folder, seed)
    try:
        for _ in range(steps):
            machine.step()
        machine.repair()
        machine.note("rebake", "the same recipe")
        machine.keep_changes(machine.state.recipe, None)
        machine.check()
    except Exception as error:
        error.add_note("\n".join([f"Seed {seed}, after these steps:", *machine.steps]))
        raise
    return machine.counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--steps", type=int, default=STEPS)
    options, counts, failed = parser.parse_args(), Counter(), []
    logging.disable(logging.WARNING)  # of long histories
    for seed in range(options.seed, options.seed + options.count):
        with tempfile.TemporaryDirectory() as folder:
            try:
                counts += run(Path(folder, "world"), seed, options.steps)
            except Exception:
                traceback.print_exc()
                failed.append(seed)
        print(f"seed {seed}: {'FAILED' if seed in failed else 'passed'}", flush=True)
    print(f"{dict(counts)}\nFailed: {failed or 'none'}")
    raise SystemExit(bool(failed))


if __name__ == "__main__":
    main()
