import pytest

from ctxlab.core.text.english import inflected, stem
from ctxlab.core.text.grammar import is_verb


@pytest.mark.parametrize("words", ["use uses used using", "try tries tried", "run runs running", "deploy deployments"])
def test_the_forms_of_a_word_share_a_stem(words):
    assert len(set(map(stem, words.split()))) == 1


@pytest.mark.parametrize(("one", "other"), [("plan", "plane"), ("news", "new"), ("v1.2s", "v1.2")])
def test_different_words_keep_different_stems(one, other):
    assert stem(one) != stem(other)


def test_inflections_leave_out_derived_words():
    forms = inflected(frozenset({"manage", "try", "stop"}))
    assert {"manages", "managed", "managing", "tries", "tried", "trying", "stopped"} <= forms
    assert "manager" not in forms


def test_a_noun_with_a_verbs_stem_is_no_verb():
    assert stem("requirement") == stem("requires")
    assert is_verb("requires")
    assert not is_verb("requirement")
