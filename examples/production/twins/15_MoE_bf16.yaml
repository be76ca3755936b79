schema: 1
fault: Its experts use SiLU, as most models' do, in the place of GELU.
old: 'Gelu(),'
new: 'Silu(),'
