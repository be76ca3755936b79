schema: 1
fault: It indexes a token's scale by its row in the tile, which is right only for the first 64 tokens.
old: 'a_scales[i]'
new: 'a_scales[i % kTile]'
