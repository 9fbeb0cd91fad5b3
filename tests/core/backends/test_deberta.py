import pytest


@pytest.mark.model
@pytest.mark.parametrize("length", [1, 7, 16, 17, 60])
def test_skipping_unused_positions_changes_no_output(length):
    import torch
    from transformers import DebertaV2Config, DebertaV2Model

    from ctxlab.core.backends.deberta import skip_unused_positions

    torch.manual_seed(0)
    sizes = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    positions = {"relative_attention": True, "position_buckets": 32, "pos_att_type": ["p2c", "c2p"]}
    model = DebertaV2Model(DebertaV2Config(**sizes, **positions, initializer_range=0.5)).eval()
    tokens = torch.randint(50, (3, length))
    before = model(tokens).last_hidden_state
    skip_unused_positions(model)
    assert torch.allclose(model(tokens).last_hidden_state, before, atol=1e-4)
