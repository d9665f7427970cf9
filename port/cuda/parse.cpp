#include "cuda/parse.h"

#include <clang/AST/ASTConsumer.h>
#include <clang/Basic/DiagnosticAST.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendAction.h>
#include <clang/Tooling/Tooling.h>
#include <llvm/Support/VirtualFileSystem.h>

#include "cuda/rules.h"
#include "cuda/runtime.h"
#include "cuda/spelling.h"

namespace weft::port {

using namespace clang;

namespace {

constexpr const char* kMadeUpFolder = "/weft-port/include";
constexpr int kMostParseErrors = 20;

// What nvcc has and Clang's CUDA headers lack.
constexpr const char* kPrelude = R"(
#include <__clang_cuda_runtime_wrapper.h>
#include <assert.h>
#include <stdio.h>
#include <time.h>
#undef __managed__
#define __managed__ __attribute__((device, annotate("managed")))
#undef __grid_constant__
#define __grid_constant__
template <class A, class B> using __weft_sum = decltype(A() + B());
#define __WEFT_ON_HOST(name) \
  template <class A, class B, char = sizeof(char[__is_arithmetic(__weft_sum<A, B>) ? 1 : -1])> \
  __host__ __weft_sum<A, B> name(A, B);
__WEFT_ON_HOST(min) __WEFT_ON_HOST(umin) __WEFT_ON_HOST(llmin) __WEFT_ON_HOST(ullmin)
__WEFT_ON_HOST(max) __WEFT_ON_HOST(umax) __WEFT_ON_HOST(llmax) __WEFT_ON_HOST(ullmax)
template <class T> __device__ T __ldca(const T*);
template <class T> __device__ T __ldlu(const T*);
__device__ void __nanosleep(unsigned);
__device__ void cudaGridDependencySynchronize();
__device__ void cudaTriggerProgrammaticLaunchCompletion();
namespace weft_port { cudaError_t use_warp_size(int); }
)";

// Gives Clang the user's files with `<< <` joined.
class ChevronFileSystem : public llvm::vfs::ProxyFileSystem {
 public:
  explicit ChevronFileSystem(std::string cuda_folder)
      : ProxyFileSystem(llvm::vfs::createPhysicalFileSystem()),
        cuda_folder_(std::move(cuda_folder)) {}

  llvm::ErrorOr<std::unique_ptr<llvm::vfs::File>> openFileForRead(const Twine& path) override {
    auto file = ProxyFileSystem::openFileForRead(path);
    const std::string name = path.str();
    if (!file || name.starts_with(cuda_folder_)) return file;
    const auto status = (*file)->status();
    if (!status || !status->isRegularFile()) return file;
    const auto buffer = (*file)->getBuffer(name);
    if (!buffer || !(*buffer)->getBuffer().contains("<< <")) return file;
    const std::string text = with_whole_chevrons((*buffer)->getBuffer().str());
    joined_.addFile(name, 0, llvm::MemoryBuffer::getMemBufferCopy(text, name));
    return joined_.openFileForRead(name);
  }

 private:
  std::string cuda_folder_;
  llvm::vfs::InMemoryFileSystem joined_;
};

class Directives : public PPCallbacks {
 public:
  Directives(Unit& unit, Expansions& expansions) : unit_(unit), expansions_(expansions) {
    unit.preprocessor.setTokenWatcher([this](const clang::Token& token) {
      if (is_in_users_file_ && !token.isAnnotation()) expansions_.add_token(token);
    });
  }

  void LexedFileChanged(FileID id, LexedFileChangeReason reason, SrcMgr::CharacteristicKind, FileID,
                        SourceLocation) override {
    SourceFile* file = unit_.file(id);
    is_in_users_file_ = file != nullptr;
    if (file) file->is_parsed = true;
    if (file && reason == LexedFileChangeReason::EnterFile && id != unit_.sources.getMainFileID()) {
      file->is_included = true;
    }
  }

  void InclusionDirective(SourceLocation hash, const clang::Token&, StringRef name, bool,
                          CharSourceRange name_range, OptionalFileEntryRef header, StringRef folder,
                          StringRef, const Module*, bool,
                          SrcMgr::CharacteristicKind kind) override {
    const auto [id, offset] = unit_.sources.getDecomposedLoc(hash);
    SourceFile* includer = unit_.file(id);
    if (!includer) return;
    if (header && kind == SrcMgr::C_User) {
      std::error_code error;
      includer->includes[offset] = std::filesystem::canonical(header->getName().str(), error);
      return;
    }
    const std::string& cuda = unit_.project.options.cuda_include.native();
    const bool is_cudas = folder.starts_with(cuda) && cuda != "/usr/include";
    if (is_cudas || (header ? !runtime_header_for(name).empty() : is_of_known_library(name))) {
      check_header(unit_, name_range.getBegin(), name);
    }
  }

  void MacroExpands(const clang::Token& name, const MacroDefinition& definition, SourceRange,
                    const MacroArgs* arguments) override {
    const MacroInfo* macro = definition.getMacroInfo();
    if (!is_in_users_file_ || !macro || unit_.is_users(macro->getDefinitionLoc())) return;
    expansions_.keep_macro(name, *macro, arguments);
    if (unit_.is_cudas(macro->getDefinitionLoc())) {
      check_name(unit_, name.getLocation(), name.getIdentifierInfo()->getName());
    }
  }

  void SourceRangeSkipped(SourceRange range, SourceLocation) override {
    const auto [id, begin] = unit_.sources.getDecomposedLoc(range.getBegin());
    if (SourceFile* file = unit_.file(id)) {
      file->skipped.push_back({begin, unit_.sources.getFileOffset(range.getEnd())});
      unit_.skipped.push_back({file, file->skipped.back()});
    }
  }

 private:
  Unit& unit_;
  Expansions& expansions_;
  bool is_in_users_file_ = false;
};

// Both the action and its diagnostics, which share the unit.
class Parse : public DiagnosticConsumer {
 public:
  Parse(Project& project, Input& input) : project_(project), input_(input) {}

  void begin(Preprocessor& preprocessor) {
    unit_.emplace(project_, input_, preprocessor);
    expansions_.emplace(*unit_);
    preprocessor.addPPCallbacks(std::make_unique<Directives>(*unit_, *expansions_));
  }

  void run_rules(ASTContext& ast) {
    Unit& unit = *unit_;
    unit.ast = &ast;
    check_names(unit);
    if (errors_ > 0) return;
    if (unit.is_sycl()) rewrite_declarations(unit);
    rewrite_assembly(unit, *expansions_);
    if (unit.is_sycl()) expansions_->join_launches();
    expansions_->write_out();
    const Divergence divergence = find_divergence(unit);
    check_progress(unit, divergence);
    check_shuffles(unit, divergence);
    rewrite_barriers(unit, divergence);
    if (project_.options.warp_size != kCudaWarpSize) check_lane_counts(unit);
  }

  void HandleDiagnostic(DiagnosticsEngine::Level level, const clang::Diagnostic& what) override {
    // nvcc takes `%laneid` for `%%laneid`, and the PTX parser judges the text.
    const bool is_in_ptx = what.getID() == diag::err_asm_invalid_escape ||
                           what.getID() == diag::err_asm_invalid_operand_number;
    if (level < DiagnosticsEngine::Error || is_in_ptx) return;
    if (++errors_ > kMostParseErrors) return;
    llvm::SmallString<128> text;
    what.FormatDiagnostic(text);
    Problem problem{Severity::Error, "parse", text.str().str(),
                    "correct the source, or give the -I, -D and -std flags that it needs after --"};
    if (text.str().contains("reference to __global__ function") ||
        text.str().contains("kernel launch from __device__")) {
      problem.kind = "unsupported";
      problem.message = "a launch from device code (dynamic parallelism) is not supported";
      problem.remedy = "launch the kernel from the host";
    }
    if (unit_) {
      unit_->report(what.getLocation(), std::move(problem));
    } else {
      project_.report({input_.path}, std::move(problem));
    }
  }

 private:
  Project& project_;
  Input& input_;
  std::optional<Unit> unit_;
  std::optional<Expansions> expansions_;
  int errors_ = 0;
};

class Action : public ASTFrontendAction {
 public:
  explicit Action(Parse& parse) : parse_(parse) {}

  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance& compiler, StringRef) override {
    struct Consumer : ASTConsumer {
      explicit Consumer(Parse& owner) : parse(owner) {}
      void HandleTranslationUnit(ASTContext& ast) override { parse.run_rules(ast); }
      Parse& parse;
    };
    parse_.begin(compiler.getPreprocessor());
    return std::make_unique<Consumer>(parse_);
  }

 private:
  Parse& parse_;
};

std::vector<std::string> clang_command(const Options& options, const Input& input) {
  std::vector<std::string> command{WEFT_CLANG_PROGRAM,
                                   "-fsyntax-only",
                                   "-w",
                                   "-ferror-limit=0",
                                   "-fno-caret-diagnostics",
                                   "-Wno-c++11-narrowing",
                                   "-Wno-register",
                                   "-Wno-missing-template-arg-list-after-template-kw",
                                   std::string("-resource-dir=") + WEFT_CLANG_RESOURCES};
  const auto add = [&](std::initializer_list<std::string> words) {
    command.insert(command.end(), words);
  };
  const Flags& flags = input.flags;
  if (input.language == Language::Cuda) {
    add({"-xcuda", "--cuda-device-only", fmt::format("--cuda-gpu-arch=sm_{}", kCudaArch / 10),
         "-nocudainc", "-nocudalib", "--cuda-feature=+ptx87", "-Xclang", "-target-sdk-version=12.9",
         "-Xclang", "-fcuda-allow-variadic-functions", "-include", "__clang_cuda_prelude.h"});
  } else {
    add({input.language == Language::C ? "-xc" : "-xc++"});
  }
  if (input.language != Language::C) {
    add({"-std=" + (flags.standard.empty() ? "c++17" : flags.standard)});
  }
  for (const auto& folder : flags.include_folders) add({"-I", folder});
  add({"-isystem", kMadeUpFolder});
  add({"-isystem", options.cuda_include, "-isystem", options.cuda_include / "cccl"});
  for (const auto& folder : flags.system_folders) add({"-isystem", folder});
  add({"-idirafter", WEFT_HOST_COMPILER_INCLUDE, "-DWEFT_PORT"});  // It has omp.h.
  for (const auto& header : flags.forced_includes) add({"-include", header});
  for (const auto& word : flags.macros) add({word});
  for (const auto& word : flags.dialect) {
    if (word != "-fopenmp") add({word});
  }
  add({input.path});
  return command;
}

}  // namespace

void parse(Project& project, Input& input) {
  const auto made_up = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  const auto add_header = [&](const char* name, const char* text) {
    made_up->addFile(Twine(kMadeUpFolder) + "/" + name, 0, llvm::MemoryBuffer::getMemBuffer(text));
  };
  // So that each #if goes the same way here as in the output's build.
  const std::string prelude = kPrelude + runtime_files().at("weft_port/common/versions.h");
  add_header("__clang_cuda_prelude.h", prelude.c_str());
  // Clang includes this part of cuRAND, which need not be installed, and would define CURAND_H_.
  add_header("curand_mtgp32_kernel.h", "");
  const auto all = llvm::makeIntrusiveRefCnt<llvm::vfs::OverlayFileSystem>(
      llvm::makeIntrusiveRefCnt<ChevronFileSystem>(project.options.cuda_include));
  all->pushOverlay(made_up);
  const auto files = llvm::makeIntrusiveRefCnt<FileManager>(FileSystemOptions(), all);

  Parse state(project, input);
  tooling::ToolInvocation invocation(clang_command(project.options, input),
                                     std::make_unique<Action>(state), files.get());
  invocation.setDiagnosticConsumer(&state);
  if (!invocation.run() && project.count(Severity::Error) == 0) {
    project.report({input.path}, {Severity::Error, "parse", "Clang could not parse this file",
                                  "check the flags after --"});
  }
}

}  // namespace weft::port
