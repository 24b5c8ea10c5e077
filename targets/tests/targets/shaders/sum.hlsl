RWStructuredBuffer<uint> data : register(u0);
cbuffer Settings : register(b1) { uint factor; uint limit; };

[numthreads(4, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
  uint sum = 5;
  for (uint i = 0; i < limit; i++) sum += data[id.x] * factor;
  data[id.x] = sum;
}
