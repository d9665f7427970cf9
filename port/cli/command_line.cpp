#include "cli/command_line.h"

#include <fmt/format.h>
#include <llvm/Support/Program.h>

#include <CLI/CLI.hpp>

#include "cli/compiler_flags.h"
#include "cli/output.h"
#include "cuda/tokens.h"

namespace weft::port {
namespace {

namespace fs = std::filesystem;

struct Arguments {
  std::string target;
  std::string warp_size = "32";
  std::string warp_parameter;
  std::string report;
  std::string out;
  std::string in_root;
  std::string database;
  std::string cuda_include;
  std::vector<std::string> files;
  std::vector<std::string> flags;
  bool only_checks = false;
};

void add_options(CLI::App& app, Arguments& given) {
  app.set_version_flag("--version", "weft-port " WEFT_PORT_VERSION);
  app.add_option("FILE", given.files, "Sources to migrate. Default with -p: all that it lists");
  app.add_option("--to", given.target, "The target")
      ->required()
      ->check(CLI::IsMember({"sycl", "hip"}));
  app.add_option("--out,--out-root", given.out,
                 "Gets the sources, the runtime and a CMakeLists.txt")
      ->type_name("DIR");
  app.add_option("-p", given.database, "compile_commands.json, or its folder")->type_name("PATH");
  app.add_option("--in-root", given.in_root, "The folder that --out mirrors")->type_name("DIR");
  app.add_option("--warp-size", given.warp_size, "Lanes in a warp. Default: 32")
      ->check(CLI::IsMember({"16", "32", "64", "native"}));
  app.add_option("--warp-parameter", given.warp_parameter,
                 "With native warps: the template parameter that is a kernel's width")
      ->type_name("NAME");
  app.add_option("--report", given.report, "List what was migrated and what was not")
      ->check(CLI::IsMember({"text", "json"}));
  app.add_flag("--check", given.only_checks, "Only report; write nothing");
  app.add_option("--cuda-include-path", given.cuda_include, "The folder of cuda_runtime.h")
      ->type_name("DIR");
  app.add_option("--extra-arg", given.flags, "A compiler flag, as those after --. Repeatable")
      ->type_name("FLAG")
      ->allow_extra_args(false);
  app.footer(
      "After --, the flags that nvcc gets: -I, -D, -std and so on.\n\n"
      "Examples:\n"
      "  weft-port --to sycl --out ported saxpy.cu\n"
      "  weft-port --to hip --out ported -p build/compile_commands.json --in-root .\n"
      "  weft-port --to sycl --check --warp-size native kernels/*.cu -- -Iinclude -std=c++20");
}

fs::path find_cuda_headers(const std::string& given) {
  std::vector<fs::path> homes{given};
  if (given.empty()) {
    const auto variable = [](const char* name) {
      const char* value = std::getenv(name);
      return fs::path(value ? value : "");
    };
    // The last three are where `make port` puts them.
    homes = {variable("CUDA_PATH"),
             variable("CUDA_HOME"),
             "/usr/local/cuda",
             "/opt/cuda",
             "/usr",
             variable("WEFT_DEPS") / "cuda",
             variable("XDG_CACHE_HOME") / "weft-dev/cuda",
             variable("HOME") / ".cache/weft-dev/cuda"};
  }
  if (const auto nvcc = llvm::sys::findProgramByName("nvcc"); nvcc && given.empty()) {
    homes.insert(homes.begin() + 2, fs::canonical(*nvcc).parent_path().parent_path());
  }
  for (const fs::path& home : homes) {
    for (const fs::path& folder : {home, home / "include"}) {
      if ((!given.empty() || home.is_absolute()) && fs::exists(folder / "cuda_runtime.h"))
        return fs::canonical(folder);
    }
  }
  throw UsageError(given.empty()
                       ? "CUDA's headers are not installed; install the CUDA toolkit, "
                         "or name their folder with --cuda-include-path"
                       : fmt::format("--cuda-include-path: no cuda_runtime.h in '{}'", given));
}

Input make_input(const fs::path& path, Flags flags) {
  if (!fs::is_regular_file(path)) {
    throw UsageError(fmt::format("'{}' {}", path.string(),
                                 fs::exists(path) ? "is not a file" : "does not exist"));
  }
  Input input{fs::canonical(path), std::move(flags)};
  // The file is read where it really is, but its includes may lie beside the link.
  if (fs::is_symlink(path)) {
    auto& folders = input.flags.include_folders;
    folders.insert(folders.begin(), fs::canonical(fs::absolute(path).parent_path()));
  }
  const std::string ending = path.extension();
  input.is_header = is_one_of(ending, {".h", ".hpp", ".hh", ".hxx", ".cuh", ".inl"});
  if (input.flags.is_cuda) return input;
  if (is_one_of(ending, {".cpp", ".cc", ".cxx", ".C"})) input.language = Language::Cpp;
  if (ending == ".c") input.language = Language::C;
  return input;
}

std::vector<Input> gather_inputs(const Arguments& given, const fs::path& cuda_include) {
  std::map<fs::path, Flags> listed;
  if (!given.database.empty()) listed = read_compile_commands(given.database);
  std::vector<fs::path> paths(given.files.begin(), given.files.end());
  if (paths.empty()) {
    const fs::path root = given.in_root.empty() ? "/" : fs::canonical(given.in_root);
    for (const auto& entry : listed) {
      if (is_under(entry.first, root)) paths.push_back(entry.first);
    }
  }
  if (paths.empty()) {
    throw UsageError(given.database.empty()
                         ? "name the files to migrate, or give -p"
                         : fmt::format("{} lists no source{}", given.database,
                                       given.in_root.empty() ? "" : " under --in-root"));
  }

  std::vector<Input> inputs;
  for (const fs::path& path : paths) {
    const auto entry = listed.find(fs::weakly_canonical(path));
    Flags flags = entry == listed.end() ? Flags() : entry->second;
    add_flags(flags, given.flags, fs::current_path());
    for (auto* folders : {&flags.include_folders, &flags.system_folders}) {
      std::erase_if(*folders, [&](const fs::path& folder) {
        return folder == cuda_include / "cccl" || fs::exists(folder / "crt" / "host_config.h");
      });
    }
    // A compiler would keep a folder that is named in both ways among the system's.
    std::erase_if(flags.system_folders, [&](const fs::path& folder) {
      return std::ranges::count(flags.include_folders, folder) > 0;
    });
    Input input = make_input(path, std::move(flags));
    input.is_in_database = entry != listed.end();
    if (!given.database.empty() && !input.is_in_database && !input.is_header) {
      throw UsageError(fmt::format("'{}' is not in {}; leave out -p and give its flags after --",
                                   path.string(), given.database));
    }
    if (std::ranges::count(inputs, input.path, &Input::path) == 0) inputs.push_back(input);
  }
  return inputs;
}

}  // namespace

std::optional<Command> read_command_line(int argc, char** argv) {
  char** dashes = std::find(argv, argv + argc, std::string_view("--"));
  Arguments given;
  CLI::App app("Migrates CUDA, with its inline PTX, to SYCL or HIP.", "weft-port");
  add_options(app, given);
  try {
    app.parse(static_cast<int>(dashes - argv), argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() != 0) throw UsageError(error.what());
    app.exit(error);
    return {};
  }
  if (dashes != argv + argc) given.flags.insert(given.flags.end(), dashes + 1, argv + argc);
  if (given.database.starts_with('=')) given.database.erase(0, 1);  // SYCLomatic's -p=PATH.
  if (given.out.empty() && !given.only_checks) throw UsageError("give --out DIR, or --check");
  if (!given.in_root.empty() && !fs::is_directory(given.in_root)) {
    throw UsageError(fmt::format("--in-root: '{}' is not a folder", given.in_root));
  }
  if (!given.warp_parameter.empty() && given.warp_size != "native") {
    throw UsageError("--warp-parameter needs --warp-size native");
  }

  Command command;
  command.options = {
      .target = given.target == "sycl" ? Target::Sycl : Target::Hip,
      .warp_size = given.warp_size == "native" ? kNativeWarpSize : std::stoi(given.warp_size),
      .cuda_include = find_cuda_headers(given.cuda_include),
      .shows_warnings = std::ranges::count(given.flags, "-w") == 0,
      .warp_parameter = given.warp_parameter};
  command.inputs = gather_inputs(given, command.options.cuda_include);
  command.out = given.out;
  if (!given.in_root.empty()) command.in_root = fs::canonical(given.in_root);
  command.only_checks = given.only_checks;
  if (given.report == "text" || given.only_checks) command.report = ReportFormat::Text;
  if (given.report == "json") command.report = ReportFormat::Json;
  return command;
}

}  // namespace weft::port
