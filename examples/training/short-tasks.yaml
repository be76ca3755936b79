# Tasks whose kernels are short enough for a small model. The split goes by these names, so a
# held-out task's sequence of steps is in no training task.
schema: 1
activation: {layout: rows, operators: [activation]}
activation-activation: {layout: rows, operators: [activation, activation]}
activation-scalar: {layout: rows, operators: [activation, scalar]}
activation-clamp: {layout: rows, operators: [activation, clamp]}
scalar-activation: {layout: rows, operators: [scalar, activation]}
clamp-activation: {layout: rows, operators: [clamp, activation]}
activation-activation-activation: {layout: rows, operators: [activation, activation, activation]}
activation-activation-scalar: {layout: rows, operators: [activation, activation, scalar]}
activation-activation-clamp: {layout: rows, operators: [activation, activation, clamp]}
activation-scalar-activation: {layout: rows, operators: [activation, scalar, activation]}
activation-scalar-scalar: {layout: rows, operators: [activation, scalar, scalar]}
activation-scalar-clamp: {layout: rows, operators: [activation, scalar, clamp]}
activation-clamp-activation: {layout: rows, operators: [activation, clamp, activation]}
activation-clamp-scalar: {layout: rows, operators: [activation, clamp, scalar]}
scalar-activation-activation: {layout: rows, operators: [scalar, activation, activation]}
scalar-activation-scalar: {layout: rows, operators: [scalar, activation, scalar]}
scalar-activation-clamp: {layout: rows, operators: [scalar, activation, clamp]}
scalar-scalar-activation: {layout: rows, operators: [scalar, scalar, activation]}
scalar-clamp-activation: {layout: rows, operators: [scalar, clamp, activation]}
clamp-activation-activation: {layout: rows, operators: [clamp, activation, activation]}
clamp-activation-scalar: {layout: rows, operators: [clamp, activation, scalar]}
clamp-scalar-activation: {layout: rows, operators: [clamp, scalar, activation]}
second_input-activation: {layout: rows, operators: [second_input, activation]}
second_input-scalar-activation: {layout: rows, operators: [second_input, scalar, activation]}
second_input-activation-scalar: {layout: rows, operators: [second_input, activation, scalar]}
second_input-activation-clamp: {layout: rows, operators: [second_input, activation, clamp]}
second_input-activation-activation: {layout: rows, operators: [second_input, activation, activation]}
linear-activation: {layout: rows, operators: [linear, activation]}
linear-scalar-activation: {layout: rows, operators: [linear, scalar, activation]}
linear-activation-scalar: {layout: rows, operators: [linear, activation, scalar]}
linear-clamp-activation: {layout: rows, operators: [linear, clamp, activation]}
linear-activation-activation: {layout: rows, operators: [linear, activation, activation]}
