torch::Tensor relu(torch::Tensor x) { return x.relu(); }
