// As much of Unity's API as the importer uses, with its signatures and some of its traps. Main runs the menu item
// twice, and saves what the scene then holds.
using System;
using System.Collections;
using System.Collections.Generic;
using System.IO;
using System.IO.Compression;
using System.Linq;
using System.Web.Script.Serialization;
using UnityEngine;

static class Program
{
    public static JavaScriptSerializer Json = new JavaScriptSerializer { MaxJsonLength = int.MaxValue };

    static void Dump(string name, Array values)
    {
        var bytes = new byte[Buffer.ByteLength(values)];
        Buffer.BlockCopy(values, 0, bytes, 0, bytes.Length);
        File.WriteAllBytes(name, bytes);
    }

    static void Main()
    {
        var item = typeof(Program).Assembly.GetTypes().SelectMany(type => type.GetMethods())
            .Single(method => method.IsDefined(typeof(UnityEditor.MenuItem), false));
        item.Invoke(null, null);
        var first = UnityEditor.AssetDatabase.Assets.Values.OfType<TerrainLayer>().ToArray();
        item.Invoke(null, null);
        var scene = GameObject.All.Where(one => !one.Gone).ToArray();
        var terrains = scene.Where(one => one.GetComponent<Terrain>() != null).Select(one =>
        {
            var data = one.GetComponent<Terrain>().terrainData;
            Dump(one.name + ".heights", data.Heights);
            Dump(one.name + ".weights", data.Weights);
            Dump(one.name + ".solid", data.Solid);
            var species = data.treePrototypes.Select(prototype => prototype.prefab.name);
            return new { one.name, position = one.transform.localPosition, data.size, trees = data.Trees, species, kept = data.terrainLayers.SequenceEqual(first) };
        });
        var meshes = scene.Where(one => one.GetComponent<MeshFilter>() != null).Select(one => new
        {
            one.transform.Parent.localPosition, one.GetComponent<MeshFilter>().sharedMesh, one.GetComponent<MeshRenderer>().sharedMaterial.renderQueue,
        });
        var lines = scene.Where(one => one.GetComponent<LineRenderer>() != null).Select(one => new { one.name, line = one.GetComponent<LineRenderer>() });
        var spawn = scene.Single(one => one.name == "Spawn").transform.localPosition;
        var places = scene.Where(one => one.Prefab != null).Select(one => new
        {
            one.name, model = one.Prefab.name, one.transform.localPosition, turn = one.transform.localEulerAngles.y,
        });
        var towns = scene.Where(one => one.transform.Parent != null && one.transform.Parent.Owner.name == "Towns").Select(one => one.name);
        File.WriteAllText("report.json", Json.Serialize(new { terrains, meshes, lines, spawn, places, towns }));
    }
}

namespace UnityEngine
{
    public struct Vector2 { public float x, y; public Vector2(float x, float y) { this.x = x; this.y = y; } }
    public struct Vector3
    {
        public float x, y, z;
        public Vector3(float x, float y, float z) { this.x = x; this.y = y; this.z = z; }
        public static float Distance(Vector3 a, Vector3 b) => (float)Math.Sqrt(Math.Pow(a.x - b.x, 2) + Math.Pow(a.y - b.y, 2) + Math.Pow(a.z - b.z, 2));
    }
    public struct Color
    {
        public float r, g, b, a;
        public Color(float r, float g, float b, float a) { this.r = r; this.g = g; this.b = b; this.a = a; }
        public Color gamma => this;
    }
    public struct Color32 { public byte r, g, b, a; public Color32(byte r, byte g, byte b, byte a) { this.r = r; this.g = g; this.b = b; this.a = a; } }
    public static class Mathf { public const float Deg2Rad = (float)Math.PI / 180; }

    public static class JsonUtility
    {
        public static T FromJson<T>(string text) => (T)Read(typeof(T), Program.Json.DeserializeObject(text));

        // Public fields of serializable types, and never an array of arrays.
        static object Read(Type type, object value)
        {
            if (type.IsPrimitive || type == typeof(string)) return Convert.ChangeType(value, type);
            if (type.IsArray && !type.GetElementType().IsArray)
            {
                var items = (IList)value;
                var array = Array.CreateInstance(type.GetElementType(), items.Count);
                for (var index = 0; index < items.Count; index++) array.SetValue(Read(type.GetElementType(), items[index]), index);
                return array;
            }
            if (!type.IsSerializable && !type.IsValueType) throw new ArgumentException(type.Name);
            var made = Activator.CreateInstance(type);
            var keys = (IDictionary<string, object>)value;
            foreach (var field in type.GetFields().Where(one => keys.ContainsKey(one.Name))) field.SetValue(made, Read(field.FieldType, keys[field.Name]));
            return made;
        }
    }

    public class Object
    {
        public string name;
        internal bool Destroyed;
        public static void DestroyImmediate(Object obj) => obj.Destroyed = true;
    }
    public class Component : Object { [ScriptIgnore] public GameObject gameObject { get; internal set; } }
    public class Transform : Component
    {
        public Vector3 localPosition, localEulerAngles;
        internal Transform Parent;
        internal bool Gone => Owner.Destroyed || (Parent != null && Parent.Gone);
        internal GameObject Owner;
        public void SetParent(Transform parent, bool worldPositionStays) => Parent = parent;
    }
    public class GameObject : Object
    {
        internal static List<GameObject> All = new List<GameObject>();
        readonly List<Component> parts = new List<Component>();
        public Transform transform { get; } = new Transform();
        internal bool Gone => transform.Gone;
        internal Object Prefab;
        public GameObject(string name) { this.name = name; transform.Owner = this; All.Add(this); }
        public static GameObject Find(string name) => All.FirstOrDefault(one => !one.Gone && "/" + one.name == name);
        public T AddComponent<T>() where T : Component { parts.Add(Activator.CreateInstance<T>()); parts.Last().gameObject = this; return (T)parts.Last(); }
        public T GetComponent<T>() => parts.OfType<T>().FirstOrDefault();
    }

    public enum TextureFormat { RGBA32 }
    public class Texture2D : Object
    {
        internal Color32[] Pixels;
        public Texture2D(int width, int height, TextureFormat textureFormat, bool mipChain, bool linear = false) { }
        public void SetPixel(int x, int y, Color color) { }
        public void Apply() { }
        public Color32[] GetPixels32() => Pixels;
    }
    public static class ImageConversion
    {
        // RGBA with the Up filter, which is what the export writes. A texture's bottom row comes first.
        public static bool LoadImage(this Texture2D tex, byte[] data)
        {
            Func<int, int> number = at => data[at] << 24 | data[at + 1] << 16 | data[at + 2] << 8 | data[at + 3];
            var packed = new MemoryStream();
            for (var at = 8; at < data.Length; at += 12 + number(at))
                if (number(at + 4) == 0x49444154) packed.Write(data, at + 8, number(at));
            packed.Position = 2;
            var rows = new BinaryReader(new DeflateStream(packed, CompressionMode.Decompress));
            int width = number(16), height = number(20);
            var row = new byte[4 * width];
            tex.Pixels = new Color32[width * height];
            for (var y = height - 1; y >= 0; y--)
            {
                var changes = rows.ReadBytes(1 + row.Length);
                for (var at = 0; at < row.Length; at++) row[at] += changes[1 + at];
                for (var x = 0; x < width; x++) tex.Pixels[y * width + x] = new Color32(row[4 * x], row[4 * x + 1], row[4 * x + 2], row[4 * x + 3]);
            }
            return true;
        }
    }

    public class TerrainLayer : Object { public Texture2D diffuseTexture; }
    public class TreePrototype { public GameObject prefab; }
    public struct TreeInstance { public Vector3 position; public float widthScale, heightScale, rotation; public Color32 color, lightmapColor; public int prototypeIndex; }
    public class TerrainData : Object
    {
        internal float[,] Heights;
        internal float[,,] Weights;
        internal bool[,] Solid = new bool[0, 0];
        internal TreeInstance[] Trees;
        public Vector3 size;
        public TerrainLayer[] terrainLayers;
        public TreePrototype[] treePrototypes;
        public int heightmapResolution { set { Heights = new float[value, value]; size = new Vector3(); } }
        public int alphamapResolution { set { Weights = new float[value, value, 7]; } }
        public void SetHeights(int xBase, int yBase, float[,] heights) => Buffer.BlockCopy(heights, 0, Heights, 0, Buffer.ByteLength(Heights));
        public void SetAlphamaps(int x, int y, float[,,] map) => Buffer.BlockCopy(map, 0, Weights, 4 * y * Weights.GetLength(1) * terrainLayers.Length, Buffer.ByteLength(map));
        public void SetHoles(int xBase, int yBase, bool[,] holes) => Solid = holes;
        public void SetTreeInstances(TreeInstance[] instances, bool snapToHeightmap) => Trees = instances;
    }
    public class Terrain : Component
    {
        public TerrainData terrainData;
        public bool allowAutoConnect;
        public static GameObject CreateTerrainGameObject(TerrainData assignTerrain)
        {
            var made = new GameObject("Terrain");
            made.AddComponent<Terrain>().terrainData = assignTerrain;
            return made;
        }
    }

    public class Shader : Object { public static Shader Find(string name) => new Shader(); }
    public class Material : Object
    {
        public Shader shader;
        public Color color;
        public bool enableInstancing;
        public int renderQueue;
        public Material(Shader shader) { }
        public void SetFloat(string name, float value) { }
        public void EnableKeyword(string keyword) { }
    }
    public class Mesh : Object { public Vector3[] vertices, normals; public Vector2[] uv; public int[] triangles; }
    public class MeshFilter : Component { public Mesh sharedMesh; }
    public class MeshCollider : Component { public Mesh sharedMesh; }
    public class Renderer : Component { public Material sharedMaterial; public bool enabled; }
    public class MeshRenderer : Renderer { }
    public struct LOD { public LOD(float screenRelativeTransitionHeight, Renderer[] renderers) { } }
    public class LODGroup : Component { public void SetLODs(LOD[] lods) { } }
    public struct Keyframe { public float time, value; public Keyframe(float time, float value) { this.time = time; this.value = value; } }
    public class AnimationCurve { public Keyframe[] keys; public AnimationCurve(params Keyframe[] keys) { this.keys = keys; } }
    public class LineRenderer : Renderer
    {
        public bool useWorldSpace, loop;
        public int positionCount;
        public AnimationCurve widthCurve;
        public Vector3[] Positions;
        public void SetPositions(Vector3[] positions) => Positions = positions.Take(positionCount).ToArray();
    }
}

namespace UnityEngine.Rendering
{
    public enum BlendMode { SrcAlpha = 5, OneMinusSrcAlpha = 10 }
    public enum RenderQueue { Transparent = 3000 }
    public class RenderPipelineAsset : Object { public Material defaultMaterial; }
    public static class GraphicsSettings { public static RenderPipelineAsset currentRenderPipeline; }
}

namespace UnityEditor
{
    using Object = UnityEngine.Object;

    public class MenuItem : Attribute { public MenuItem(string itemName) { } }
    public static class Selection { public static GameObject activeGameObject; }
    public static class Undo { public static void RegisterCreatedObjectUndo(Object objectToUndo, string name) { } }
    public static class EditorUtility
    {
        public static bool DisplayDialog(string title, string message, string ok, string cancel) => true;
        public static void DisplayProgressBar(string title, string info, float progress) { }
        public static void ClearProgressBar() { }
    }
    public static class PrefabUtility
    {
        public static GameObject SaveAsPrefabAsset(GameObject instanceRoot, string assetPath)
        {
            AssetDatabase.CreateAsset(instanceRoot, assetPath);
            return instanceRoot;
        }
        public static Object InstantiatePrefab(Object assetComponentOrGameObject, Transform parent)
        {
            var copy = new GameObject(assetComponentOrGameObject.name) { Prefab = assetComponentOrGameObject };
            copy.transform.SetParent(parent, false);
            return copy;
        }
    }
    public static class AssetDatabase
    {
        internal static Dictionary<string, Object> Assets = new Dictionary<string, Object>();
        public static bool IsValidFolder(string path) => Directory.Exists(path);
        public static void Refresh() { }
        public static void SaveAssets() { }
        public static bool DeleteAsset(string path) => Assets.Keys.Where(key => key.StartsWith(path + "/")).ToArray().All(Assets.Remove);
        public static T LoadAssetAtPath<T>(string assetPath) where T : Object => Assets.ContainsKey(assetPath) ? Assets[assetPath] as T : null;
        public static void AddObjectToAsset(Object objectToAdd, string path) => Assets[path].GetType();
        public static void CreateAsset(Object asset, string path)
        {
            if (!IsValidFolder(Path.GetDirectoryName(path))) throw new IOException(path);
            Assets.Add(path, asset);
        }
    }
}
