-- Runs inside sbatch, srun and salloc, and applies Euler's rules to one user.
-- GPU names are rewritten here, not in the controller, because sbatch also passes them
-- to the job's environment, from where each srun in the job requests them again.

local EULER_UID = @EULER_UID@
local GPU_OPTIONS = { "gpus", "gpus-per-node", "gpus-per-task" }

local LONG_NAME_OF = {
    rtx_4090 = "nvidia_geforce_rtx_4090",
    a100 = "nvidia_a100-pcie-40gb",
    a100_80gb = "nvidia_a100_80gb_pcie",
}

local IS_LONG_NAME = { ["tesla_v100-sxm2-32gb"] = true }
for _, long_name in pairs(LONG_NAME_OF) do
    IS_LONG_NAME[long_name] = true
end

-- The "uid" option would not do: it holds what --uid asked for, not who is asking.
local function caller_uid()
    local file = assert(io.open("/proc/self/status"))
    local status = file:read("*a")
    file:close()
    return tonumber(status:match("\nUid:%s*(%d+)"))
end

-- Takes one "TYPE:COUNT", "COUNT" or "TYPE". An unknown type is left for Slurm to refuse.
local function rewrite_gpu_request(request)
    local name, count = request:match("^(.+):(%d+)$")
    if name == nil then
        name, count = request, "1"
    end
    if LONG_NAME_OF[name] then
        return LONG_NAME_OF[name] .. ":" .. count
    elseif IS_LONG_NAME[name] then
        return count
    end
    return request
end

function slurm_cli_pre_submit(options, het_offset)
    if caller_uid() ~= EULER_UID then
        return slurm.SUCCESS
    end
    if options["mem"] ~= nil then
        slurm.log_error("Requesting memory by node is not supported. Use --mem-per-cpu.")
        return slurm.ERROR
    end
    for _, option in ipairs(GPU_OPTIONS) do
        if options[option] ~= nil then
            options[option] = options[option]:gsub("[^,]+", rewrite_gpu_request)
        end
    end
    return slurm.SUCCESS
end

function slurm_cli_setup_defaults(options, early_pass)
    return slurm.SUCCESS
end

function slurm_cli_post_submit(het_offset, job_id, step_id)
    return slurm.SUCCESS
end
