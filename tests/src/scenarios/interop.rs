//! Sharing with graphics APIs. A case has none of their objects, so it can only be refused.

use crate::prelude::*;

const GL_TEXTURE_2D: GLenum = 0x0de1;

pub(super) fn cases(area: &mut Area) {
    area.case("opengl_without_a_context", opengl_without_a_context);
    area.case("without_a_resource", without_a_resource);
    area.case("without_external_memory", without_external_memory);
    area.case("mipmap_without_external_memory", || {
        refused!(hipExternalMemoryGetMappedMipmappedArray(sink(), null_mut(), &Default::default()));
    })
    .needs(&["hipExternalMemoryGetMappedMipmappedArray"]);
    area.case("without_a_semaphore", without_a_semaphore)
        .deviates(only(6, 1), "it destroys a null semaphore");
}

fn opengl_without_a_context() {
    refused!(hipGraphicsGLRegisterBuffer(sink(), 1, 0));
    refused!(hipGraphicsGLRegisterImage(sink(), 1, GL_TEXTURE_2D, 0));
    refused!(hipGLGetDevices(sink(), sink(), 1, hipGLDeviceListAll));
}

fn without_a_resource() {
    refused!(hipGraphicsMapResources(1, null_mut(), NULL_STREAM));
    refused!(hipGraphicsUnmapResources(1, null_mut(), NULL_STREAM));
    refused!(hipGraphicsUnregisterResource(null_mut()));
    refused!(hipGraphicsResourceGetMappedPointer(sink(), sink(), null_mut()));
    refused!(hipGraphicsSubResourceGetMappedArray(sink(), null_mut(), 0, 0));
}

fn without_external_memory() {
    refused!(hipImportExternalMemory(sink(), &Default::default()));
    refused!(hipExternalMemoryGetMappedBuffer(sink(), null_mut(), &Default::default()));
    refused!(hipDestroyExternalMemory(null_mut()));
}

fn without_a_semaphore() {
    refused!(hipImportExternalSemaphore(sink(), null()));
    refused!(hipSignalExternalSemaphoresAsync(null(), &Default::default(), 1, NULL_STREAM));
    refused!(hipWaitExternalSemaphoresAsync(null(), &Default::default(), 1, NULL_STREAM));
    refused!(hipDestroyExternalSemaphore(null_mut()));
}
