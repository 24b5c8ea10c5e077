struct Settings { factor: u32, limit: u32 }
@group(0) @binding(0) var<storage, read_write> data: array<u32>;
@group(0) @binding(1) var<uniform> settings: Settings;

@compute @workgroup_size(4)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
  var sum = 3 + groups.x;
  for (var i = 0u; i < settings.limit; i++) { sum += data[id.x] * settings.factor; }
  data[id.x] = sum;
}
