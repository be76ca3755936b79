# The constraints that `synthesize --mode=constraint` takes when it is given none.
schema: 1
feed_forward: {layout: sequence, operators: [layer_norm, linear, activation, linear]}
attention_block: {layout: sequence, operators: [layer_norm, attention], depth: 3-4}
post_norm_residual: {layout: sequence, operators: [residual, layer_norm], depth: 2-4}
add_and_norm: {layout: sequence, operators: [second_input, layer_norm], depth: 2-4}
sequence_classifier: {layout: sequence, operators: [activation, global_pool, linear, softmax]}
gated_unit: {layout: rows, include: [branches, linear], depth: 2-4}
perceptron: {layout: rows, operators: [linear, activation, linear, activation]}
normalised_head: {layout: rows, operators: [linear, normalize, scalar], depth: 3-4}
classifier_head: {layout: rows, operators: [batch_norm, linear, softmax], depth: 3-4}
row_score: {layout: rows, operators: [linear, activation, per_channel, reduce]}
running_total: {layout: rows, include: [cumsum, activation], depth: 2-4}
conv_block: {layout: image, operators: [conv, batch_norm, activation], depth: 3-4}
separable_block: {layout: image, operators: [depthwise_conv, activation, conv, group_norm]}
excited_block: {layout: image, operators: [conv, activation, squeeze_excite]}
stem: {layout: image, operators: [strided_conv, batch_norm, activation, pool]}
decoder_block: {layout: image, operators: [conv_transpose, instance_norm, activation]}
segmentation_head: {layout: image, operators: [conv, per_channel, softmax], depth: 3-4}
inception_block: {layout: image, operators: [branches, activation], depth: 2-4}
image_embedding: {layout: image, operators: [conv, activation, global_pool, normalize]}
audio_block: {layout: signal, include: [conv, activation, pool], depth: 3-5}
audio_residual: {layout: signal, operators: [group_norm, residual], depth: 2-3}
volume_block: {layout: volume, operators: [conv, group_norm, activation]}
volume_summary: {layout: volume, operators: [pool, activation, reduce], depth: 3-4}
pointwise_only:
  exclude: [linear, conv, strided_conv, conv_transpose, depthwise_conv, attention, squeeze_excite]
  depth: 3-6
two_inputs: {operators: [second_input, activation], depth: 3-5}
