"""Tasks that `template` has never seen. Most return several results, to share a build."""

from harness import task as plain_task


def task(forward, inputs, layers="pass", constants="", arguments=None):
    arguments = arguments or ", ".join("xyzw"[: inputs.count("torch.rand")])
    return plain_task(forward, inputs, layers, f"F = nn.functional\n{constants}", arguments)


def layers(inputs, *modules, forward="return [layer(x) for layer in self.layers]"):
    listed = ", ".join(f"nn.{module}" for module in modules)
    return task(forward, inputs, f"self.layers = nn.ModuleList([{listed}])")


# One of each kind of kernel. Kernels compute all of these, as the strict policy asks.
QUICK = {
    "product_with_epilogue": task(
        "return (self.linear(x).relu() @ y.mT).tril(1)",
        "torch.rand(2, 19, 21), torch.rand(2, 70, 9)",
        "self.linear = nn.Linear(21, 9)",
    ),
    "convolutions": layers(
        "torch.rand(2, 4, 7, 6)",
        "Conv2d(4, 18, (3, 2), (2, 1), (1, 0), (1, 2), 2)",
        "ConvTranspose2d(4, 9, 3, 2, 1, (1, 0))",
    ),
    "windows_scans_and_indices": task(
        "return F.max_pool1d(x, 3, 2, 1), x.cumsum(2), x.argmin(1)", "torch.rand(2, 5, 300)"
    ),
}

THOROUGH = {
    "vectors": task(
        "return x @ y, y @ x.t(), y.dot(y), torch.outer(y, y), torch.diag(y) @ x.T",
        "torch.rand(37, 200), torch.rand(200)",
    ),
    "few_deep_tiles": task("return x @ y", "torch.rand(20, 3001), torch.rand(3001, 33)"),
    "many_tiles": task(
        "return torch.addmm(z, x.T, y, beta=0.5, alpha=2).triu(-3)",
        "torch.rand(37, 150), torch.rand(37, 290), torch.rand(290)",
    ),
    "broadcast_batches": task(
        "return x @ y, torch.baddbmm(x[0, :, :, :1], x[0].expand(3, -1, -1), y)",
        "torch.rand(2, 1, 12, 17), torch.rand(3, 17, 10)",
    ),
    "einsums": task(
        "return [torch.einsum(e, x, y) for e in ('bij,bjk->kbi', '...ij,...jk', 'bij,bjk->')]"
        " + [torch.einsum('bii->b', x), torch.einsum('bij,bjk,bli->blk', x, y, x)]",
        "torch.rand(3, 12, 12), torch.rand(3, 12, 9)",
    ),
    "convolutions_1d": layers(
        "torch.rand(2, 6, 41)",
        "Conv1d(6, 10, 4, padding='same', dilation=3)",
        "Conv1d(6, 12, 3, 3, groups=6, bias=False)",
        "Conv1d(6, 1, 41)",
        "ConvTranspose1d(6, 8, 3, 4, 2, 3, dilation=2)",
        "ConvTranspose1d(6, 6, 2, 5, groups=6, dilation=3)",
        "ConvTranspose1d(6, 9, 5, padding=3, dilation=2)",
    ),
    "convolutions_3d": layers(
        "torch.rand(2, 4, 5, 6, 7)",
        "Conv3d(4, 24, (2, 3, 1), (1, 2, 3), 1)",
        "ConvTranspose3d(4, 16, (4, 3, 2), 2, (1, 2, 0), 1, 2)",
    ),
    "uneven_phases": layers(
        "torch.rand(2, 48, 5, 4)",
        "ConvTranspose2d(48, 40, 3, 2, 1, 1)",
        "ConvTranspose2d(48, 64, (2, 5), (3, 2), groups=2, dilation=(2, 1))",
    ),
    "no_batch": layers("torch.rand(3, 9, 8)", "Conv2d(3, 8, 1)", "InstanceNorm2d(3)"),
    "pools": layers(
        "torch.rand(2, 3, 13, 18)",
        "MaxPool2d(3, 2, 1, 2, ceil_mode=True)",
        "MaxPool2d((2, 3), return_indices=True)",
        "AvgPool2d(3, 2, 1, ceil_mode=True)",
        "AvgPool2d(4, 3, 2, count_include_pad=False)",
        "AvgPool2d(2, divisor_override=3)",
        "AvgPool2d(12, 5)",
        "LPPool2d(2, 3)",
    ),
    "adaptive_pools": layers(
        "torch.rand(2, 3, 13, 18)",
        "AdaptiveAvgPool2d((5, 6))",
        "AdaptiveAvgPool2d((None, 20))",
        "AdaptiveAvgPool3d(1)",
        "AdaptiveMaxPool2d((4, 1), True)",
    ),
    "scans": task(
        "return (x.cumsum(0), (1 + x / 999).cumprod(1), x.logcumsumexp(-1), x.cummax(1),"
        " x.flip(2).cumsum(2).flip(2), x.cummin(2).indices, (1 + x / 99).prod(0))",
        "torch.rand(3, 70, 52)",
    ),
    "long_scans": task(
        "return x.cumsum(1) * 2, x.t().contiguous().cumsum(0), F.pad(x.cumsum(1), (1, -1))",
        "torch.rand(3, 5001)",
    ),
    "indices": task(
        "return x.argmax(), x.argmin(0, True), torch.max(x, 1), x.min(dim=-1).indices, x.max()",
        "torch.rand(6, 3000, 4)",
    ),
    "losses_of_labels": task(
        "return (F.cross_entropy(x, y), F.nll_loss(x, y, reduction='none', ignore_index=2),"
        " F.cross_entropy(x, y, z.abs() + 1, ignore_index=1, label_smoothing=0.1),"
        " F.cross_entropy(x, (2 * x).softmax(1), reduction='sum'))",
        "torch.rand(9, 7, 5), torch.randint(7, (9, 5)), torch.rand(7)",
    ),
    "losses_of_pairs": task(
        "p, sign = y.sigmoid(), torch.where(y > 0.5, 1.0, -1.0)\n"
        "return (F.huber_loss(x, y, delta=0.3), F.binary_cross_entropy((x / 999).sigmoid(), p),"
        " F.kl_div(x.log_softmax(1), p, reduction='batchmean'), F.soft_margin_loss(x / 99, sign),"
        " F.binary_cross_entropy_with_logits(x, p, pos_weight=p[0]),"
        " F.hinge_embedding_loss(x, sign), F.margin_ranking_loss(x, y, sign, 0.2))",
        "torch.rand(9, 40), torch.rand(9, 40)",
    ),
    "distances": task(
        "return (F.triplet_margin_loss(x, y, z, p=1, swap=True), F.cosine_similarity(x, y),"
        " F.cosine_embedding_loss(x, y, z[:, 0].sign()), x.norm(3, 0), x.std(1, correction=0))",
        "torch.rand(9, 40), torch.rand(9, 40), torch.rand(9, 40)",
    ),
    "attention": task(
        "attend, mask = F.scaled_dot_product_attention, torch.arange(21, device=x.device) > 2\n"
        "return (attend(x, y, z, is_causal=True, enable_gqa=True),"
        " attend(x[:, :2], y, z, mask.expand(18, 21), scale=0.3))",
        "torch.rand(2, 4, 18, 16), torch.rand(2, 2, 21, 16), torch.rand(2, 2, 21, 8)",
    ),
    "attention_layer": task(
        "later = torch.ones(len(x), len(x), dtype=torch.bool, device=x.device).triu(1)\n"
        "return self.attention(x, x, x, attn_mask=later)",
        "torch.rand(11, 2, 24)",
        "self.attention = nn.MultiheadAttention(24, 3)",
    ),
    "a_small_network": layers(
        "torch.rand(3, 2, 12, 12)",
        *("Conv2d(2, 8, 3)", "BatchNorm2d(8)", "ReLU(True)", "GroupNorm(2, 8)", "MaxPool2d(2)"),
        *("Softmax(1)", "AvgPool2d(2, 1)", "Flatten()", "Linear(128, 10)"),
        forward="for layer in self.layers:\n    x = layer(x)\nreturn x",
    ),
    "eval_mode": layers(
        "torch.rand(5, 12)",
        *("BatchNorm1d(12)", "Dropout(0.5)"),
        forward="return F.dropout(self.layers[1](self.layers[0](x)), 0.2, self.training).exp2()",
    ),
    "in_place": task(
        "before = x * 2\nx += y\nx.relu_()\nlater = before + x\nlater *= y\nreturn later",
        "torch.rand(6, 20), torch.rand(20)",
    ),
    "in_place_on_slices": task(
        "y = x.sigmoid()\ny[:, 2:4].mul_(2).pow_(2)\ny[:, 5:] *= y[:, 4:5]\nreturn y",
        "torch.rand(6, 20)",
    ),
    "unpacking": task(
        "gate, up = x.view(-1, 2, 10).transpose(0, 1)\n*rest, _ = up.shape\n"
        "return (F.silu(gate) * up).view(*rest, 2, 5)",
        "torch.rand(6, 20)",
    ),
    "large_scores": task(
        "a, b = (x * 999).square(), (y * 999).square()\n"
        "return a.softmax(1), (b - b.amax(1, keepdim=True)).exp()",
        "torch.rand(6, 20), torch.rand(6, 20)",
    ),
    "state": task(
        "self.total = self.total.to(x) * 0.5 + x.tanh()\nreturn self.total * torch.tensor(3.0)",
        "torch.rand(6, 20)",
        "self.total = torch.zeros(6, 20)",
    ),
    "masks_and_types": task(
        "kept = (x > 0.2) & ~(y == 1)\n"
        "return x.masked_fill(kept, -1) * y, kept, y + 3, torch.cat([x, x.sin()], 1)",
        "torch.rand(6, 20), torch.randint(4, (6, 20))",
    ),
}
