#pragma once

namespace ranvier::python {

// Lets `ranvier build` convert TensorFlow's models.
void lend_tensorflow_to_the_command();

}  // namespace ranvier::python
