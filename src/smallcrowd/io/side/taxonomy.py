"""A taxonomy: the group that each class belongs to, and the groups of those groups."""

import difflib
from collections.abc import Mapping
from typing import Any

import numpy as np

from smallcrowd.data import Classes, InputError, Labels, as_text, count, fold, some, suggest, warn
from smallcrowd.io.cleaning.classes import declare, merge_spellings, rename_classes
from smallcrowd.io.columns import Column
from smallcrowd.io.guessing.gaps import kept_as_classes
from smallcrowd.io.read import as_labels, read_labels
from smallcrowd.io.side import probabilities
from smallcrowd.io.side.tables import find_column, open_side_table, split_ids
from smallcrowd.io.values import drop_missing_words

MOST_NAMES = 2000
"""Classes and groups together, of those that the labels reach."""
_CLASS, _PARENT = ("class", "child", "name", "species", "taxon"), ("parent", "group")


def read_taxonomy(source: Any, renamed: Mapping[str, Any] | None = None, encoding: str | None = None) -> Classes:
    """Every name in a file or frame of `class,parent`, or in a dict from class to parent, with its parent."""
    if isinstance(source, Classes):
        return source
    with open_side_table(source, "taxonomy", encoding) as table:
        child, columns = split_ids(table, _CLASS, "class")
        place = find_column(table, columns, _PARENT)
        if place is None and table.in_memory and len(columns) == 1:
            (place,) = columns
        if place is None:
            raise table.error(f"a taxonomy needs the columns class and parent. It has {table.listing()}.")
        parent, rows = drop_missing_words(table, columns[place], ()), np.arange(len(child))
        both = probabilities.tidy_classes(table, Column.stack([child, parent]))
        merged, _ = merge_spellings(rename_classes(both, renamed or {}))
        child, parent = merged.take(rows), merged.take(rows + len(rows))
        # A class that --rename merges into its own group leaves no row behind.
        dissolved = (child.codes == parent.codes) & (both.codes[rows] != both.codes[rows + len(rows)])
        parent = Column(np.where(dissolved, -1, parent.codes).astype(np.int32), parent.ids)
        children, parent = probabilities.one_each(table, child, parent, "class", "parent")
        if not len(children):
            raise table.error("no class has a parent. Give rows of class,parent.")
        parents = dict(zip(children.text, parent.ids.take(parent.codes).text, strict=True))
        try:
            return Classes(merged.compact().ids.values, (), parents)
        except InputError as error:
            raise table.error(str(error)) from None


def with_taxonomy(source: Any, taxonomy: Any) -> Any:
    """The labels, whose classes then have parents. The members of each group that a label names are added, and so are
    the groups above each class. Without a `taxonomy`, the source is left as it is."""
    if taxonomy is None:
        return source
    labels = as_labels(source)
    tree, given = read_taxonomy(taxonomy, labels.renamed, labels.encoding), Classes.of(labels.classes)
    _check_names(tree, labels, given := given.take(~given.is_set))
    named = {fold(text) for text in given.text}
    named_above = [bool(named & {*map(fold, tree.ancestors(text))}) for text in tree.text]
    wanted = [not labels.declared and fold(text) not in labels.ignored for text in tree.text]
    members = tree.take(np.flatnonzero(~tree.is_group & named_above & wanted))
    reached = check_size(given.union(members, loosely=True).under(tree))
    return labels.with_classes(reached if labels.declared else reached.take(reached.natural_order()))


def check_size(tree: Classes) -> Classes:
    if tree.parents and len(tree) > MOST_NAMES:
        raise InputError(
            f"A taxonomy takes up to {MOST_NAMES:,} classes and groups, and these labels reach {len(tree):,}. "
            "List only the classes that can occur, as with --classes."
        )
    return tree


def read_with_taxonomy(source: Any, taxonomy: Any, options: Mapping[str, Any]) -> Labels:
    """`options` are those of `read_labels`."""
    taxonomy, options = with_taxonomy_read(taxonomy, options)
    labels: Labels = with_taxonomy(read_labels(source, **options), taxonomy)
    return labels


def with_taxonomy_read(taxonomy: Any, options: Mapping[str, Any]) -> tuple[Any, Mapping[str, Any]]:
    """A list of classes among the reading `options` need not name the groups, so the taxonomy is read first."""
    if taxonomy is None or options.get("classes") is None:
        return taxonomy, options
    tree = read_taxonomy(taxonomy, options.get("rename"), options.get("encoding"))
    return tree, with_groups_declared(options, tree)


def with_groups_declared(options: Mapping[str, Any], tree: Classes | None) -> Mapping[str, Any]:
    if tree is not None:
        options = {**options, "rename": kept_as_classes(tree.tolist()) | (options.get("rename") or {})}
    if tree is None or not tree.parents or options.get("classes") is None:
        return options
    return {**options, "classes": Classes.of(declare(options["classes"])).under(tree).tolist()}


def _check_names(tree: Classes, labels: Labels, classes: Classes) -> None:
    """A checklist may hold species that nobody saw, and a class may have no group. Both at once suggest a slip."""
    groups = tree.take(np.flatnonzero(tree.is_group)).text
    outside = [
        text for text in classes.text if tree.code_of(text, loosely=True) < 0 and fold(text) != fold(classes.nothing)
    ]
    leaves = tree.take(np.flatnonzero(~tree.is_group)).text
    unused = [text for text in leaves if classes.code_of(text, loosely=True) < 0 and fold(text) not in labels.ignored]
    unnamed = [group for group in groups if classes.code_of(group, loosely=True) < 0]
    misspelt = [text for text in outside if difflib.get_close_matches(as_text(text), groups, 1, 0.85)]
    if misspelt or (outside and unused and not labels.declared) or len(unused) + len(unnamed) == len(tree):
        first = (misspelt or outside or classes.text)[0]
        lacking = f", and no label is its {some(unused)}" * bool(unused and not misspelt)
        raise InputError(
            f"The taxonomy lacks {some(misspelt or outside or classes.text)}{lacking}."
            f"{suggest(first, groups + unused)} Mend the spelling, or use --rename OLD=NEW. "
            "For a class that belongs to no group, add a row with an empty parent."
        )
    if outside:
        warn(f"The taxonomy lacks {some(outside)}, which can therefore be part of no group.")
    if unused:
        warn(f"No label names {count(len(unused), 'class', 'classes')} of the taxonomy: {some(unused)}.")
