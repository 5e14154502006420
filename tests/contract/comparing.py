"""Compares two lists of the interface, and reports what would break a program written against the older one.

A list has a line for each subject, `subject: words`. A word that ends in `!` must be given by the user.

- A subject that ends in `()` is a call or a command. Its words are parameters, with Python's `/` and `*`.
  A flag that ends in `=` takes a value.
- One that ends in `choices` has the only values allowed. Without such a line, any value is.
- In a path, `[]` is an item of a list, or a value of a table whose keys are free.
- `subject: = other` repeats an earlier subject, with all those nested in it.
"""


def _with_descendants(subject, subjects):
    """A subject and those nested in it, keyed by the rest of their paths."""
    starts = tuple(subject + step for step in (".", "[]", " with "))
    return {
        name[len(subject) :]: words for name, words in subjects.items() if name == subject or name.startswith(starts)
    }


def parse(text):
    subjects = {}
    for line in text.splitlines():
        subject, _, words = f"{line} ".partition(": ")
        if words.startswith("= "):
            subjects |= {subject + path: same for path, same in _with_descendants(words[2:-1], subjects).items()}
        elif not line.startswith("#"):
            subjects[subject] = words.split()
    return subjects


def _names(words):
    return [word.removesuffix("!") for word in words if word not in ("/", "*")]


def _by_position(words):
    return _names(words[: next((at for at, word in enumerate(words) if word.startswith("*")), len(words))])


def _by_name(words):
    return _names(words[words.index("/") :] if "/" in words else words)


def _changes(subject, old, new):
    gone = [name for name in _names(old) if name not in _names(new)]
    yield from (f"{name} is gone" for name in gone)
    yield from (f"{word[:-1]} is now required" for word in new if word.endswith("!") and word not in old)
    if subject.endswith("()") and not gone:
        before, after = _by_position(old), _by_position(new)
        # A new parameter in front of *rest would take the first of them.
        if before != (after if "*rest" in old else after[: len(before)]):
            yield f"the order was ({', '.join(before)}), and is ({', '.join(after)})"
        yield from (f"{name} can no longer be named" for name in _by_name(old) if name not in _by_name(new))


def breaks(old, new):
    found = []
    for subject, words in old.items():
        if subject in new:
            found += [f"{subject}: {change}" for change in _changes(subject, words, new[subject])]
        elif not subject.endswith(" choices"):
            found.append(f"{subject} is gone")
    return found
