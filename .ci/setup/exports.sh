# Real readers of our exports: Luanti's server, client and mapper, Khronos's glTF validator, PrismarineJS, MapLibre.
apt_install minetest minetest-server minetest-data minetestmapper
command -v npm >/dev/null || apt_install nodejs npm
environment=${UV_PROJECT_ENVIRONMENT:-.venv}
[ -d "$environment/node_modules/deepslate" ] || {
  python3 run.py true
  npm install --prefix "$environment" --no-save --no-audit --no-fund --ignore-scripts --silent \
    gltf-validator@2.0.0-dev.3.10 prismarine-provider-anvil@2.13.0 maplibre-gl@6.23.1 deepslate@0.27.2 sandstone@1.0.19
}
