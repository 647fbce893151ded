-- Our declarations of the vendors' libraries, against their headers.
local shell = require("shell")

local HEADERS = {
  { "OPENCL", "CL/cl.h", "CL_MAP_WRITE, 2", "CL_MAP_WRITE, 3" },
  { "CLBLAST", "clblast_c.h", "CLBlastSgemm, float", "CLBlastSgemm, double" },
  { "CUDA", "nvrtc.h", "size_t width, runs", "size_t runs, width" },
  { "CUDA_LIBRARIES", "cusolverDn.h", "blas_side, blas_uplo", "blas_uplo, blas_side" },
  { "NCCL", "nccl.h", "ncclFloat64, 8", "ncclFloat64, 7" },
  { "HIP", "hip/hiprtc.h", "hipMemcpyDefault, 4", "hipMemcpyDefault, 3" },
  { "HIP_LIBRARIES", "hipsolver/hipsolver.h", "HIPBLAS_OP_N, 111", "HIPBLAS_OP_N, 0" },
}
local CC = 'cc -w -fsyntax-only -I"${CUDA_HOME:-/usr/local/cuda}/include" -I"${ROCM_PATH:-/opt/rocm}/include" -x c -'
local SOURCES = "src/comm/nccl_api.h src/device/gpu_api.h src/device/opencl_api.h tests/vendor/declarations.c"

describe("our declarations", function()
  for _, row in ipairs(HEADERS) do
    local part, header, right, wrong = table.unpack(row)

    local function check(edit)
      return shell.run(("sed '%s' %s | %s -Isrc -DTS_VENDOR_HEADERS -D%s"):format(edit, SOURCES, CC, part))
    end

    it("agree with " .. header .. ", and would not with a mistake", function()
      if shell.run("test -d src/device") ~= 0 then return pending("the sources are not here") end
      if shell.run(("echo '#if !__has_include(<%s>)\n#error\n#endif' | %s"):format(header, CC)) ~= 0 then
        return pending(header .. " is not installed")
      end
      assert.same({ 0, "", "" }, { check("") })
      assert.matches("static.assert", (select(3, check(("s/%s/%s/"):format(right, wrong)))))
    end)
  end
end)
