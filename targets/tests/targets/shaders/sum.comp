#version 450
layout(local_size_x = 4) in;
layout(binding = 0) buffer Data { uint data[]; };
layout(binding = 1) uniform Settings { uint factor; uint limit; };

void main() {
  uint sum = 5;
  for (uint i = 0; i < limit; i++) sum += data[gl_GlobalInvocationID.x] * factor;
  data[gl_GlobalInvocationID.x] = sum;
}
