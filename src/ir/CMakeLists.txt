ranvier_layer(ir ranvier_shape)
