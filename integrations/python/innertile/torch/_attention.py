"""Attention."""

import torch


def attend(q, k, v, mask, is_causal, scale):
    return torch.nn.functional.scaled_dot_product_attention(
        q, k, v, mask, is_causal=is_causal, scale=scale
    ).transpose(1, 2)


def can_serve(module):
    return False


def stand_ins(module, kwargs):
    return {}
