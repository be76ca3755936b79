# Tasks whose main work is one product or one convolution, and tasks with several shapes.
# Unless it is given constraints, `synthesize` makes every third draft from these, in turn.
schema: 1
gemm_epilogue: {matmul: any, depth: 2-4}
lone_convolution: {convolution: any}
gemm_of_any_size: {matmul: any, shapes: 3}
conv_epilogue: {convolution: any, depth: 2-4}
batched_gemm: {matmul: [batched, any]}
conv_of_any_size: {convolution: any, shapes: 3}
triangular_gemm: {matmul: [triangular, any]}
transposed_convolution: {convolution: [transposed, any]}
norm_of_any_size: {layout: sequence, operators: [second_input, layer_norm, activation], shapes: 4}
transposed_gemm: {matmul: [transposed, any]}
depthwise_convolution: {convolution: [depthwise, any], depth: 1-2}
gemm_epilogue_of_any_size: {matmul: any, operators: [activation], depth: 2-3, shapes: 2}
volume_convolution: {layout: volume, convolution: [padded, any], depth: 1-2}
plain_gemm: {matmul: plain, depth: 1-2}
grouped_convolution: {convolution: [grouped, any]}
conv_epilogue_of_any_size: {convolution: [padded, any], depth: 2-3, shapes: 2}
attention_scores: {matmul: [batched, transposed], operators: [scalar, softmax]}
dilated_signal: {layout: signal, convolution: [dilated, any], depth: 1-2}
projection_of_any_size: {layout: rows, operators: [linear, activation], shapes: 3}
triangular_epilogue: {matmul: [triangular, any], depth: 2-3}
pointwise_convolution: {convolution: [pointwise, any], depth: 1-3}
softmax_of_any_size: {layout: rows, operators: [activation, softmax], depth: 2-3, shapes: 3}
asymmetric_convolution: {convolution: [asymmetric, any]}
upsampling_block: {convolution: [transposed, strided, any], operators: [activation], depth: 2-3}
downsampling_convolution: {convolution: [strided, any]}
