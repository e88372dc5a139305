ranvier_layer(shape ranvier_base)
