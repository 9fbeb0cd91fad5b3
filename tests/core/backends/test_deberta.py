import numpy as np
import pytest

from ctxlab.core.backends.deberta import Deberta


@pytest.mark.model
def test_it_gives_the_logits_of_transformers_with_the_adapter_merged(tmp_path):
    import torch
    from safetensors.torch import save_file
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import DebertaV2Config, DebertaV2ForSequenceClassification

    torch.manual_seed(0)
    tokenizer = Tokenizer(models.WordLevel({str(n): n for n in range(50)}, "0"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    config = DebertaV2Config(
        vocab_size=50,
        hidden_size=16,
        intermediate_size=24,
        pooler_hidden_size=16,
        num_labels=3,
        num_hidden_layers=2,
        num_attention_heads=2,
        initializer_range=0.3,
        position_biased_input=False,
        relative_attention=True,
        position_buckets=32,
        pos_att_type=["p2c", "c2p"],
        share_att_key=True,
        norm_rel_ebd="layer_norm",
    )
    model = DebertaV2ForSequenceClassification(config).eval().requires_grad_(False)
    model.save_pretrained(tmp_path)
    layer, up, down = "deberta.encoder.layer.1.attention.self.key_proj", torch.randn(16, 2), torch.randn(2, 16) / 4
    save_file({f"{layer}.up": up, f"{layer}.down": down, "classifier.bias": torch.ones(3)}, tmp_path / "adapter")
    model.get_parameter(f"{layer}.weight").add_(up @ down)
    model.classifier.bias.fill_(1)

    tokens = [torch.randint(1, 50, (length,)).tolist() for length in (2, 17, 18, 60, 256)]
    pairs = [(str(ids[0]), " ".join(map(str, ids[1:]))) for ids in tokens]
    expected = np.concatenate([model(torch.tensor([ids])).logits for ids in tokens])
    assert Deberta(tmp_path, tmp_path / "adapter")(pairs) == pytest.approx(expected, abs=0.005)
