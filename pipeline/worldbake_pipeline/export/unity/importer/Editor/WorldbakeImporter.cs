// Builds the export around this folder in the open scene: terrains with their layers and trees, water, structures,
// towns, and a line for each river, road and lake. Put it anywhere under Assets, and choose it from Tools > worldbake.
//
// The export's z runs south and Unity's north, so positions, turns and faces are mirrored as they are read.
using System;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Text;
using UnityEditor;
using UnityEngine;
using UnityEngine.Rendering;

#pragma warning disable 0649 // JsonUtility fills the fields

// Each export has its own namespace, so that a project can hold several.
namespace Worldbake.EXPORT_ID
{
    [Serializable] class Cells { public int width, depth; }
    [Serializable] class Tile { public string height; public Vector3 position; public Cells cells; }
    [Serializable] class Listed { public string species, file; }
    [Serializable] class Table { public string file; }
    [Serializable] class Sidecar
    {
        public Vector3 terrain_size, origin, spawn;
        public int control_texture_resolution;
        public string[] terrain_layers, water;
        public Color[] layer_colours;
        public Tile[] tiles;
        public Table instances;
        public Listed[] models;
        public string splines, lakes, structures;
    }

    [Serializable] class Line { public string name; public float[] x, y, z, width; }
    [Serializable] class Splines { public Line[] rivers, roads; }
    [Serializable] class Lake { public string name; public float level; public Line outline; }
    [Serializable] class Lakes { public Lake[] lakes; }
    [Serializable] class Place { public string name, model; public float x, y, z, rotation; }
    [Serializable] class Places { public Place[] structures, towns; }

    // As much of glTF as the export's own files use. Each accessor has a whole buffer view, and indices are 16 bits.
    [Serializable] class View { public int byteOffset, byteLength; }
    [Serializable] class Accessor { public int bufferView; }
    [Serializable] class Attributes { public int POSITION, NORMAL; }
    [Serializable] class Primitive { public Attributes attributes; public int indices, material; }
    [Serializable] class Shape { public string name; public Primitive[] primitives; }
    [Serializable] class Surface { public float[] baseColorFactor; public float roughnessFactor; }
    [Serializable] class Look { public string name; public Surface pbrMetallicRoughness; }
    [Serializable] class Gltf { public View[] bufferViews; public Accessor[] accessors; public Shape[] meshes; public Look[] materials; }

    public class Importer
    {
        const string Name = "ASSET_NAME", Output = "Assets/worldbake imports/" + Name;
        const int Strip = 256; // rows of weights that are set at once

        readonly string folder = Path.GetDirectoryName(Path.GetDirectoryName(Path.GetFullPath(ThisFile())));
        Sidecar facts;

        static string ThisFile([CallerFilePath] string path = "") => path;

        [MenuItem("Tools/worldbake/Import ASSET_NAME, revision REVISION_NUMBER")]
        public static void Import()
        {
            try { new Importer().Build(); }
            finally { EditorUtility.ClearProgressBar(); }
        }

        void Build()
        {
            facts = Json<Sidecar>("worldbake-export.json");
            var earlier = GameObject.Find("/worldbake " + Name);
            var question = $"Replace {Name}? Its layers, materials and models stay, but not what was sculpted or painted.";
            if (AssetDatabase.IsValidFolder(Output) && !EditorUtility.DisplayDialog("worldbake", question, "Replace", "Cancel"))
                return;
            if (earlier != null) UnityEngine.Object.DestroyImmediate(earlier);
            AssetDatabase.DeleteAsset(Output + "/Land");
            Directory.CreateDirectory(Output + "/Land");
            AssetDatabase.Refresh();

            var root = new GameObject("worldbake " + Name);
            var layers = facts.terrain_layers.Select(Layer).ToArray();
            var prototypes = facts.models.Select(model => new TreePrototype { prefab = Prefab(model) }).ToArray();
            var trees = Trees();
            for (var index = 0; index < facts.tiles.Length; index++)
            {
                var tile = facts.tiles[index];
                EditorUtility.DisplayProgressBar("worldbake", tile.height, (float)index / facts.tiles.Length);
                var data = Ground(tile, layers);
                data.treePrototypes = prototypes;
                data.SetTreeInstances(trees[index].ToArray(), true);
                var terrain = Terrain.CreateTerrainGameObject(data);
                terrain.name = data.name;
                terrain.transform.SetParent(root.transform, false);
                terrain.transform.localPosition = tile.position;
                terrain.GetComponent<Terrain>().allowAutoConnect = true;
            }
            var water = Child(root, "Water");
            water.transform.localPosition = facts.origin;
            foreach (var file in facts.water) AddMeshes(water, file, Output + "/Land");
            AddLines(root);
            AddPlaces(root);
            var spawn = new Vector3(facts.spawn.x, facts.spawn.y, facts.origin.z - facts.spawn.z);
            Child(root, "Spawn").transform.localPosition = spawn;
            AssetDatabase.SaveAssets();
            Undo.RegisterCreatedObjectUndo(root, "Import " + Name);
            Selection.activeGameObject = root;
        }

        T Json<T>(string file) => JsonUtility.FromJson<T>(File.ReadAllText(Path.Combine(folder, file)));

        static GameObject Child(GameObject parent, string name)
        {
            var child = new GameObject(name);
            child.transform.SetParent(parent.transform, false);
            return child;
        }

        // An asset that is made once, so that what an artist changes in it outlives the next import.
        static T Kept<T>(string file, Func<T> make) where T : UnityEngine.Object
        {
            var asset = AssetDatabase.LoadAssetAtPath<T>($"{Output}/{file}");
            if (asset == null) AssetDatabase.CreateAsset(asset = make(), $"{Output}/{file}");
            return asset;
        }

        TerrainLayer Layer(string name, int index)
        {
            var plain = Kept(name + " colour.asset", () =>
            {
                var texture = new Texture2D(1, 1, TextureFormat.RGBA32, false);
                var colour = facts.layer_colours[index];
                texture.SetPixel(0, 0, new Color(colour.r, colour.g, colour.b, 0)); // alpha is smoothness
                texture.Apply();
                return texture;
            });
            return Kept(name + ".terrainlayer", () => new TerrainLayer { diffuseTexture = plain });
        }

        // Read from the file, since Unity's own import would scale and compress it. The south row comes first.
        Color32[] Pixels(Tile tile, string map)
        {
            var texture = new Texture2D(1, 1, TextureFormat.RGBA32, false, true);
            texture.LoadImage(File.ReadAllBytes(Path.Combine(folder, tile.height.Replace("height", map).Replace(".raw", ".png"))));
            var pixels = texture.GetPixels32();
            UnityEngine.Object.DestroyImmediate(texture);
            return pixels;
        }

        TerrainData Ground(Tile tile, TerrainLayer[] layers)
        {
            var quads = facts.control_texture_resolution;
            var data = new TerrainData { name = Path.GetFileNameWithoutExtension(tile.height).Replace("height", "terrain") };
            AssetDatabase.CreateAsset(data, $"{Output}/Land/{data.name}.asset"); // first, or its weights are lost
            data.heightmapResolution = quads + 1; // this changes the size
            data.size = facts.terrain_size;
            data.alphamapResolution = quads;
            data.terrainLayers = layers;

            var raw = File.ReadAllBytes(Path.Combine(folder, tile.height));
            var heights = new float[quads + 1, quads + 1];
            for (int z = 0, at = 0; z <= quads; z++)
                for (var x = 0; x <= quads; x++, at += 2)
                    heights[z, x] = (raw[at] | raw[at + 1] << 8) / 65536f;
            data.SetHeights(0, 0, heights);

            Color32[] first = Pixels(tile, "splat0"), second = Pixels(tile, "splat1");
            var weights = new float[Math.Min(Strip, quads), quads, layers.Length];
            for (var south = 0; south < quads; south += Strip)
            {
                for (var z = 0; z < weights.GetLength(0); z++)
                    for (var x = 0; x < quads; x++)
                    {
                        Color32 a = first[(south + z) * quads + x], b = second[(south + z) * quads + x];
                        weights[z, x, 0] = a.r / 255f; weights[z, x, 1] = a.g / 255f; weights[z, x, 2] = a.b / 255f;
                        weights[z, x, 3] = a.a / 255f; weights[z, x, 4] = b.r / 255f; weights[z, x, 5] = b.g / 255f;
                        weights[z, x, 6] = b.b / 255f;
                    }
                data.SetAlphamaps(0, south, weights);
            }

            if (tile.cells.width <= quads || tile.cells.depth <= quads) // the padding, east and south, becomes a hole
            {
                var solid = new bool[quads, quads];
                for (var z = quads + 1 - tile.cells.depth; z < quads; z++)
                    for (var x = 0; x < tile.cells.width - 1; x++)
                        solid[z, x] = true;
                data.SetHoles(0, 0, solid);
            }
            return data;
        }

        // For each tile. The sidecar lists them by rows from the north-west.
        List<TreeInstance>[] Trees()
        {
            var trees = facts.tiles.Select(tile => new List<TreeInstance>()).ToArray();
            if (facts.models.Length == 0) return trees;
            var species = facts.models.Select(model => model.species).ToList();
            var size = facts.terrain_size;
            int columns = facts.tiles.Count(tile => tile.position.z == facts.tiles[0].position.z), rows = trees.Length / columns;
            foreach (var row in File.ReadLines(Path.Combine(folder, facts.instances.file)).Skip(1))
            {
                var words = row.Split(',');
                var n = words.Skip(1).Select(word => float.Parse(word, CultureInfo.InvariantCulture)).ToArray();
                var index = Math.Min((int)(n[2] / size.z), rows - 1) * columns + Math.Min((int)(n[0] / size.x), columns - 1);
                var corner = facts.tiles[index].position;
                trees[index].Add(new TreeInstance
                {
                    prototypeIndex = species.IndexOf(words[0]),
                    position = new Vector3((n[0] - corner.x) / size.x, (n[1] - corner.y) / size.y, (facts.origin.z - n[2] - corner.z) / size.z),
                    widthScale = n[3],
                    heightScale = n[3],
                    rotation = (360 - n[4]) * Mathf.Deg2Rad,
                    color = new Color32(255, 255, 255, 255),
                    lightmapColor = new Color32(255, 255, 255, 255),
                });
            }
            return trees;
        }

        GameObject Prefab(Listed model)
        {
            var path = $"{Output}/{model.species}.prefab";
            var prefab = AssetDatabase.LoadAssetAtPath<GameObject>(path);
            if (prefab != null) return prefab;
            var plant = new GameObject(model.species);
            var renderers = AddMeshes(plant, model.file, Output);
            plant.AddComponent<LODGroup>().SetLODs(new[] { new LOD(0.004f, renderers) }); // without one, a terrain turns no tree
            prefab = PrefabUtility.SaveAsPrefabAsset(plant, path);
            UnityEngine.Object.DestroyImmediate(plant);
            return prefab;
        }

        static Material Paint(Look look) => Kept(look.name + ".mat", () =>
        {
            var pipeline = GraphicsSettings.currentRenderPipeline;
            var material = new Material(pipeline != null ? pipeline.defaultMaterial.shader : Shader.Find("Standard"));
            var linear = look.pbrMetallicRoughness.baseColorFactor;
            material.color = new Color(linear[0], linear[1], linear[2], linear[3]).gamma;
            material.enableInstancing = true;
            // The three render pipelines have their own names for these, and each passes over the others'.
            foreach (var key in new[] { "_Glossiness", "_Smoothness" })
                material.SetFloat(key, 1 - look.pbrMetallicRoughness.roughnessFactor);
            if (linear[3] == 1) return material;
            material.SetFloat("_Mode", 2);
            material.SetFloat("_Surface", 1);
            material.SetFloat("_SurfaceType", 1);
            material.SetFloat("_SrcBlend", (float)BlendMode.SrcAlpha);
            material.SetFloat("_DstBlend", (float)BlendMode.OneMinusSrcAlpha);
            material.SetFloat("_ZWrite", 0);
            material.EnableKeyword(pipeline != null ? "_SURFACE_TYPE_TRANSPARENT" : "_ALPHABLEND_ON");
            material.renderQueue = (int)RenderQueue.Transparent;
            return material;
        });

        // A child for each primitive of a .glb file. Their meshes are saved together, in the folder `assets`.
        Renderer[] AddMeshes(GameObject parent, string file, string assets)
        {
            var bytes = File.ReadAllBytes(Path.Combine(folder, file));
            var length = BitConverter.ToInt32(bytes, 12);
            var gltf = JsonUtility.FromJson<Gltf>(Encoding.UTF8.GetString(bytes, 20, length));
            Func<int, int, IEnumerable<int>> offsets = (accessor, stride) =>
            {
                var view = gltf.bufferViews[gltf.accessors[accessor].bufferView];
                return Enumerable.Range(0, view.byteLength / stride).Select(item => 28 + length + view.byteOffset + item * stride);
            };
            Func<int, Vector3[]> vectors = accessor => offsets(accessor, 12).Select(at => new Vector3(
                BitConverter.ToSingle(bytes, at), BitConverter.ToSingle(bytes, at + 4), -BitConverter.ToSingle(bytes, at + 8))).ToArray();

            var path = $"{assets}/{Path.GetFileNameWithoutExtension(file)} meshes.asset";
            var renderers = new List<Renderer>();
            foreach (var shape in gltf.meshes)
                foreach (var primitive in shape.primitives)
                {
                    var look = gltf.materials[primitive.material];
                    var mesh = new Mesh { name = $"{shape.name} {look.name}" };
                    var points = vectors(primitive.attributes.POSITION);
                    mesh.vertices = points;
                    mesh.normals = vectors(primitive.attributes.NORMAL);
                    mesh.uv = points.Select(point => new Vector2(point.x, point.z)).ToArray();
                    mesh.triangles = offsets(primitive.indices, 2).Select(at => (int)BitConverter.ToUInt16(bytes, at)).Reverse().ToArray();
                    if (renderers.Count == 0) AssetDatabase.CreateAsset(mesh, path);
                    else AssetDatabase.AddObjectToAsset(mesh, path);
                    var child = Child(parent, mesh.name);
                    child.AddComponent<MeshFilter>().sharedMesh = mesh;
                    renderers.Add(child.AddComponent<MeshRenderer>());
                    renderers.Last().sharedMaterial = Paint(look);
                }
            return renderers.ToArray();
        }

        GameObject StructurePrefab(string file)
        {
            var model = new GameObject(Path.GetFileNameWithoutExtension(file));
            foreach (var renderer in AddMeshes(model, file, Output + "/Land"))
                renderer.gameObject.AddComponent<MeshCollider>().sharedMesh = renderer.gameObject.GetComponent<MeshFilter>().sharedMesh;
            var prefab = PrefabUtility.SaveAsPrefabAsset(model, $"{Output}/Land/{model.name}.prefab");
            UnityEngine.Object.DestroyImmediate(model);
            return prefab;
        }

        void AddPlaces(GameObject root)
        {
            var places = Json<Places>(facts.structures);
            GameObject structures = Child(root, "Structures"), towns = Child(root, "Towns");
            Func<Place, Vector3> position = place => new Vector3(place.x, place.y, facts.origin.z - place.z);
            foreach (var alike in places.structures.GroupBy(place => place.model))
            {
                var prefab = StructurePrefab(alike.Key);
                foreach (var place in alike)
                {
                    var copy = (GameObject)PrefabUtility.InstantiatePrefab(prefab, structures.transform);
                    copy.name = place.name;
                    copy.transform.localPosition = position(place);
                    copy.transform.localEulerAngles = new Vector3(0, (360 - place.rotation) % 360, 0);
                }
            }
            foreach (var town in places.towns) Child(towns, town.name).transform.localPosition = position(town);
        }

        // A LineRenderer that is switched off holds the points and the widths, and needs no package.
        LineRenderer AddLine(GameObject parent, string name, Line line, Func<int, float> height)
        {
            var points = line.x.Select((x, index) => new Vector3(x, height(index), facts.origin.z - line.z[index])).ToArray();
            var renderer = Child(parent, name).AddComponent<LineRenderer>();
            renderer.enabled = false;
            renderer.useWorldSpace = false;
            renderer.positionCount = points.Length;
            renderer.SetPositions(points);
            if (line.width == null || line.width.Length == 0) return renderer;
            var along = new float[points.Length];
            for (var index = 1; index < points.Length; index++)
                along[index] = along[index - 1] + Vector3.Distance(points[index - 1], points[index]);
            var whole = Math.Max(along.Last(), 1e-6f);
            renderer.widthCurve = new AnimationCurve(line.width.Select((width, index) => new Keyframe(along[index] / whole, width)).ToArray());
            return renderer;
        }

        void AddLines(GameObject root)
        {
            var splines = Json<Splines>(facts.splines);
            GameObject rivers = Child(root, "Rivers"), roads = Child(root, "Roads"), lakes = Child(root, "Lakes");
            foreach (var line in splines.rivers) AddLine(rivers, line.name, line, index => line.y[index]);
            foreach (var line in splines.roads) AddLine(roads, line.name, line, index => line.y[index]);
            foreach (var lake in Json<Lakes>(facts.lakes).lakes) AddLine(lakes, lake.name, lake.outline, index => lake.level).loop = true;
        }
    }
}
